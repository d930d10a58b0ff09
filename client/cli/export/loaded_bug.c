#include "client/cli/export/loaded_bug.h"

#include <inttypes.h>

int loaded_bug_init(struct loaded_bug *bug, const struct export_job *job, const struct group *group)
{
    *bug = (struct loaded_bug){.report = report_empty(), .place = group_position(group)};
    struct report *report = &bug->report;
    int error = store_load(job->store, group_field(group, CATALOG_ID), REPORT_FINISHED, report);
    if (error < 0) {
        report_deinit(report);
        return error == STORE_REMOVED ? 0 : error;
    }
    const struct source_frame *source = checkout_locate(job->checkout, report).source;
    if (source && source->file && source->line)
        bug->file = checkout_relative(job->checkout, source->file);
    if (bug->file) {
        bug->line = source->line;
        bug->place = arena_printf(&report->arena, "%s:%" PRIu32, bug->file, bug->line);
    }
    return 0;
}

void loaded_bug_deinit(struct loaded_bug *bug)
{
    report_deinit(&bug->report);
}
