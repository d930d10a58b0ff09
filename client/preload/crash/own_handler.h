/* A signal that ends the program after one of its own handlers has run. Async-signal-safe. */
#pragma once

#include <signal.h>

#include "lib/raw/signal_words.h"

/* Call it before a handler of the program's gets a fatal signal. */
void own_handler_note_fault(const siginfo_t *info, const ucontext_t *context);

/* The context of the fault whose handler has raised this signal, or NULL if it did not come about
 * in this way. `context` and `thread` are the signal's own. */
const ucontext_t *own_handler_find_fault(const struct fatal_signal *signal,
                                         const ucontext_t *context, int thread);

/* The fault that a handler got at the instruction of `context`, or NULL. */
const struct fatal_signal *own_handler_recall(const ucontext_t *context);

/* Whether abort() raised the signal of `context`, and so will end the process. */
bool own_handler_is_in_abort(const ucontext_t *context);
