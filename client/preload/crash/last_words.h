/* What a program said before it aborted: in glibc's checks, libstdc++'s assertions and Rust's
 * panics. */
#pragma once

#include "client/shim/draft.h"

/* If the module at this address is in Rust, its own calls of write() are redirected, since a
 * panic's message is kept nowhere. */
void last_words_watch(uintptr_t address);

/* Adds a note for each. `thread` is the one that aborted. Async-signal-safe. */
void last_words_add(struct symd_report *report, int thread);
