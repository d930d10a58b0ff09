/* --hang-after: reports each process of a run, once, when it has made no progress for so long. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "client/cli/run/progress.h"

#define HANG_SECONDS_MAX (365 * 24 * 60 * 60)

/* The children of symctl that it waits for elsewhere. */
struct run_processes {
    pid_t command;
    pid_t helpers[3];
};

struct hang_watch {
    uint64_t seconds; /* 0 if the option was not given, and then nothing here does anything */
    const char *run_id, *socket;
    struct run_processes processes;
    uint64_t last_look_ms;
    struct look last_look;
    struct arena arena;
};

/* Before the command starts. From then on symctl adopts the run's orphans, since it can trace only
 * its descendants under Yama. `socket` is copied. */
void hang_watch_start(struct hang_watch *watch, const char *run_id, const char *socket);
void hang_watch_deinit(struct hang_watch *watch);

/* Reports what is due, and reaps the orphans that have ended. Returns the milliseconds until it
 * must be called again, or -1.
 *
 * A child of symctl walks the stacks and submits the report. It inherits the collector's lifeline,
 * so the run does not end before that is done. */
int hang_watch_look(struct hang_watch *watch);
