/* The collector hands a run's reports to the daemon, prints them once they are stored, and gives
 * the verdict. It resolves and stores nothing itself.
 *
 * It is a process in a session of its own. So a stderr that nobody reads cannot keep symctl from
 * passing signals on, and what kills the command and symctl loses no report that is on its way. */
#pragma once

#include "client/cli/common/daemon_link.h"
#include "client/cli/run/listener.h"
#include "client/cli/run/recording.h"
#include "client/cli/run/verdict.h"
#include "lib/store/follower.h"

enum {
    EXIT_CANNOT_CHECK = 125
};

/* What the collector takes over. It is set up before the command starts. */
struct collection {
    const char *run_id;
    uint64_t linger_seconds;
    struct listener listener;
    struct daemon_link link;
    struct follower follower;
    struct verdict verdict;
    struct recording recording;
    size_t spare_descriptors; /* for the modules of one report that were not lent */
};

/* Works until `lifeline` is closed, and then until all is stored. The pipe carries the command's
 * status as one byte, if the run finished. Returns the exit status for a command that succeeded. */
int collector_run(struct collection *collection, int lifeline);
