/* What a program said before it aborted: in glibc's checks, libstdc++'s assertions and Rust's
 * panics. */
#pragma once

#include "client/shim/draft.h"

/* Adds a note for each. `thread` is the one that aborted. Async-signal-safe. */
void last_words_add(struct symd_report *report, int thread);
