/* What `symctl run` makes of its reports: printing, the summary by bug, and the exit status. */
#pragma once

#include "client/cli/stored/baseline.h"
#include "client/cli/stored/grouping.h"

struct verdict_options {
    const char *baseline;
    int error_status; /* 0 if reports leave the exit status alone */
    bool quiet, no_summary;
};

struct verdict {
    struct verdict_options options;
    struct baseline baseline;
    struct grouping grouping;
    bool is_incomplete; /* the run may have had reports that were not seen */
};

/* Logs its errors. Call verdict_deinit in either case. */
int verdict_init(struct verdict *verdict, const struct verdict_options *options);
void verdict_deinit(struct verdict *verdict);

/* Counts a report, and prints it on standard error unless it `was_shown` there. False if it
 * should have been printed, but is not stored or could not be read. */
bool verdict_add(struct verdict *verdict, const struct store *store,
                 const struct catalog_entry *entry, bool was_shown);

/* Prints the summary. Returns the exit status for a command that succeeded, or a negative errno if
 * that depends on reports that were not seen. */
int verdict_finish(struct verdict *verdict, struct store *store, const char *run_id);
