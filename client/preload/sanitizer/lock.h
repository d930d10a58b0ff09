/* The one lock over all of the hooks' state, and the stack that goes with it. A runtime may be on a
 * small stack of the program's, so the hooks do their work on this one. Neither makes a call that a
 * runtime intercepts. */
#pragma once

#include <stdbool.h>

/* Returns false if this thread has the lock already, as when a signal has interrupted it, or if
 * another thread keeps it for ten seconds. */
bool lock_take(void);

/* Also for the child of a fork, which lacks the thread that had the lock. */
void lock_release(void);

/* Calls `work` with the lock, on the hooks' stack. Returns false as lock_take does. */
bool lock_run(void (*work)(void *argument), void *argument);
