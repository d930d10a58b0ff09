/* Collects what the sanitized processes of a run write to its folder: see run_folder.h. */
#pragma once

#include "client/cli/run/log_reader.h"

enum {
    COLLECTOR_INTERVAL_MS = 50
};

struct collector {
    struct log_folder folder;
    int lock;
};

/* Makes a folder in `parent`. Logs its errors. */
int collector_init(struct collector *collector, const char *parent, struct log_sink sink);

/* Takes the reports that are whole by now. Call it every COLLECTOR_INTERVAL_MS. */
void collector_sweep(struct collector *collector);

/* Takes all that is left, and ends the collector. If sanitized processes outlive the run, the
 * folder stays, since they would die without it. */
void collector_finish(struct collector *collector);

/* Takes what is in the folders that ended runs have left in `parent`, and removes those that are no
 * longer in use. */
void collector_sweep_abandoned(const char *parent, struct log_sink sink);
