/* What the kernel puts on the stack for a signal handler. */
#pragma once

#include "lib/raw/signal_words.h"
#include "lib/snapshot/stopped_thread.h"

/* Whether these eight bytes are the code that a handler returns to. */
bool signal_frame_is_return(const struct architecture *architecture, uint64_t code);

struct signal_frame {
    struct thread_state state; /* of the code that was interrupted */
    struct fatal_signal fault; /* its number is 0 unless the frame shows that the signal was one */
};

/* `address` is the stack pointer once the handler has returned. */
bool signal_frame_read(const struct architecture *architecture, memory_reader *read, void *context,
                       uint64_t address, struct signal_frame *frame);
