/* A signal that the program's own handler raised, after it had caught a fault. */
#pragma once

#include <ucontext.h>

#include "lib/raw/signal_words.h"

/* The context of that fault, or NULL if the signal did not come about in this way. `context` and
 * `thread` are the signal's own. Async-signal-safe. */
const ucontext_t *own_handler_find_fault(const struct fatal_signal *signal,
                                         const ucontext_t *context, int thread);
