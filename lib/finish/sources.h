/* The statements that frames point to, read from the user's source files.
 *
 * Debug info names the files, so only regular files with the suffix of a source are read, and only
 * hashes come of them. The outlines of recent files are kept for all threads of the process. */
#pragma once

#include "lib/finish/outline.h"
#include "lib/index/index.h"
#include "lib/report/report.h"

enum source_state {
    SOURCE_FOUND,
    SOURCE_MISSING, /* or unreadable, too large, or with no statement at that position */
    SOURCE_NEWER,   /* than the module, so its lines may have moved */
};

/* `module` is the number of the one that was built from the file, or REPORT_NO_MODULE if that is
 * not known. `variable` is as for outline_find. `statement` is left as it is unless it is found. */
enum source_state sources_find(const struct report *report, int module,
                               const struct source_frame *position, uint32_t variable,
                               struct statement *statement);
