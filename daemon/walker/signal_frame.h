/* What the kernel puts on the stack for a signal handler. */
#pragma once

#include "lib/raw/signal_words.h"
#include "lib/snapshot/stopped_thread.h"

struct signal_frame {
    struct thread_state state; /* of the code that was interrupted */
    struct fatal_signal fault; /* its number is 0 unless the frame shows that the signal was one */
};

/* `address` is the stack pointer once the handler has returned. */
bool signal_frame_read(const struct architecture *architecture, memory_reader *read, void *context,
                       uint64_t address, struct signal_frame *frame);
