/* The indexer program's children, and its deadlines. */
#pragma once

#include <sys/types.h>

/* Forks a child that is killed when its parent ends. Returns as fork does, or a negative errno. */
pid_t child_fork(void);

/* Gives the child's wait status. After `seconds` it kills the child, and returns -ETIME. */
int child_wait(pid_t child, unsigned seconds, int *status);

enum {
    /* For a lock that is held only for a moment, unless its holder has been stopped. */
    BRIEF_LOCK_SECONDS = 2
};

/* From `seconds` on, every call that blocks ends with EINTR. 0 cancels that. */
void deadline_set(unsigned seconds);
