#include "client/cli/export/loaded_bug.h"

#include <inttypes.h>

#include "lib/base/file.h"

/* A report's further leaks are other bugs. Its first stack, which has the top frame, stays put. */
static void drop_other_leaks(struct report *report)
{
    size_t kept = 0;
    for (size_t i = 0; i < report->stack_count; i++)
        if (!report->stacks[i].leak)
            report->stacks[kept++] = report->stacks[i];
    report->stack_count = kept;
}

void loaded_bug_init(struct loaded_bug *bug, const struct export_job *job,
                     const struct group *group)
{
    *bug = (struct loaded_bug){.report = report_empty(), .place = group_position(group)};
    struct report *report = &bug->report;
    int error = store_load(job->store, group_field(group, CATALOG_ID), REPORT_FINISHED, report);
    export_note_result(job, error);
    bug->has_report = error == 0;
    if (!bug->has_report) {
        report_deinit(report);
        report->top.source = report_make_source(report, group_position(group));
    }
    if (report_is_of_leaks(report))
        drop_other_leaks(report);
    const struct source_frame *source = checkout_locate(job->checkout, report).source;
    if (source && source->file && source->line)
        bug->file = checkout_relative(job->checkout, source->file);
    if (source && bug->file) {
        bug->line = source->line;
        bug->place = arena_printf(&report->arena, "%s:%" PRIu32, bug->file, bug->line);
    }
}

void loaded_bug_deinit(struct loaded_bug *bug)
{
    report_deinit(&bug->report);
}

const char *loaded_bug_function(const struct stack_walk *walk)
{
    const char *function = walk->place.source ? walk->place.source->function : NULL;
    if (!function || !*function)
        return "??";
    return strchr(function, '(') && *walk->name ? walk->name : function;
}

void loaded_bug_add_place(struct buffer *out, struct checkout *checkout,
                          const struct stack_walk *walk)
{
    const struct source_frame *source = walk->place.source;
    const struct report_frame *frame = walk->place.frame;
    if (source && source->file) {
        /* Where a runtime was built is of no use to anyone. */
        const char *file =
            walk->origin == ORIGIN_RUNTIME ? file_base_name(source->file) : source->file;
        const char *relative =
            walk->origin == ORIGIN_OWN ? checkout_relative(checkout, source->file) : NULL;
        buffer_printf(out, "%s:%" PRIu32, relative ? relative : file, source->line);
    } else if (frame->module != REPORT_NO_MODULE) {
        const struct report_module *module = &walk->report->modules[frame->module];
        buffer_printf(out, "%s+0x%" PRIx64, module->file.path, frame->lookup_pc - module->bias);
    } else {
        buffer_add_hex(out, frame->pc);
    }
}
