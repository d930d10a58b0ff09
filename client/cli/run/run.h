/* A run: a command, all that it starts, and the collecting of their reports. */
#pragma once

#include "client/cli/run/environment.h"
#include "client/cli/run/hangs.h"

enum {
    RUN_LINGER_SECONDS = 10
};

struct run_options {
    char **command;
    uint64_t linger_seconds; /* how long a gate waits for sanitized processes that outlive it */
    /* If it is set, the child calls this in place of executing `command`, which is then only
     * recorded, on child_start's terms.
     */
    int (*execute)(const struct environment *environment, void *context);
    void *context;
    struct sanitizer_options sanitizers;
    struct verdict_options verdict;
    struct hang_watch hangs;
};

/* Sets `id`. Returns the wait status that symctl is to end with, or a logged error. Most signals
 * are blocked afterwards. */
int run_command(const struct run_options *options, char id[RUN_ID_TEXT_SIZE]);
