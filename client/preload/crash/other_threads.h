/* The threads of a crashed process. Async-signal-safe. */
#pragma once

#include "client/shim/draft.h"
#include "lib/raw/thread_state.h"

/* Adds a thread's record and, if it waits for a mutex, a placeholder for that. `registers` may be
 * NULL. */
void threads_add_record(struct symd_report *report, int id, const char *name, const char *state,
                        const struct thread_state *registers);

/* Adds all threads but `crashed`, with their stacks. It must run in a child that shares the
 * process's memory, and they stay stopped until that ends. Returns 0 or a negative errno. */
int threads_add_others(struct symd_report *report, int crashed);
