/* The sanitized processes of a run that are still alive after its command has ended. They are
 * found in /proc, since they may have forked, changed their session or been orphaned. */
#pragma once

#include "lib/base/buffer.h"

struct survivor_search {
    const char *run_id;
    const char *folder; /* the run's, which has the mailbox */
    /* Whether any process has the mailbox's lock. One that is just starting a program has not, and
     * neither has one that is left of a run inside this one. */
    bool is_mailbox_held;
};

/* For the collector, which is older than all of them. Returns the pid of one, and appends the path
 * or the name of its program. Returns 0 if there is none. It goes on above the pid `after`. */
int survivor_find(const struct survivor_search *search, int after, struct buffer *program);

/* Whether that process has not ended yet. */
bool survivor_is_alive(int pid);
