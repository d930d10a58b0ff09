/* How a report describes a fatal signal. Async-signal-safe. */
#pragma once

#include "lib/raw/thread_state.h"

struct fatal_signal {
    int number, code;
    uint64_t address; /* of a fault */
    int sender;       /* of any other signal */
    int receiver;
};

static inline bool signal_is_fault(const struct fatal_signal *signal)
{
    return signal->code > 0;
}

static inline bool signal_is_raised(const struct fatal_signal *signal)
{
    return !signal_is_fault(signal) && signal->sender == signal->receiver;
}

/* "SIGSEGV" and "SEGV". Each is NULL for a signal that dumps no core. */
const char *signal_name(int number);
const char *signal_kind(int number);

/* For a signal that has a name. */
void signal_add_title(const struct fatal_signal *signal, struct phrase *title);

/* NULL if it is not known, as `architecture` may be. */
const char *signal_cause(const struct fatal_signal *signal, const struct architecture *architecture,
                         const struct thread_state *state);

/* The value of HANDLER_NOTE. */
void signal_add_handler_note(uint64_t fault_pc, struct phrase *text);
