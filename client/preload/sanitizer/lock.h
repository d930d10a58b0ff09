/* The one lock over all of the hooks' state. It makes no call that a runtime intercepts. */
#pragma once

#include <stdbool.h>

/* False if this thread has the lock already: a signal, or the runtime's death, has interrupted it.
 * A lock whose thread a fork has left behind is taken over. */
bool lock_take(void);
void lock_release(void);

/* The holder's thread and process, with one system call each for as long as the lock is held. */
long lock_thread(void);
long lock_process(void);
