/* Running symd-walker, and taking what it found. See proto/walker.h. */
#pragma once

#include "lib/report/report.h"
#include "proto/catcher.h"

struct walker_job {
    const char *subject;       /* for messages */
    const char *mode;          /* "--live", "--core" or "--dying" */
    int memory, threads, root; /* each can be -1 */
    const struct caught_file *files;
    size_t file_count;  /* at most WALKER_FILES_MAX */
    const char *folder; /* of the core, or NULL */
    bool trusts_files;
    bool may_download; /* from debuginfod, which can take minutes */
};

/* Adds to `report`, and opens the files of its modules. Of a core it also sets the id. Logs its
 * errors. */
int walker_run(const struct walker_job *job, struct report *report);
