#include "lib/report/package.h"

#include "lib/base/json_pieces.h"
#include "lib/report/origin.h"

static void take_version(struct report *report, const struct report_module *module)
{
    struct index *index = module->symbols ? symbols_index(module->symbols) : NULL;
    const char *note = index ? index_info(index)->package : NULL;
    if (!note)
        return;
    AUTO_BUFFER struct buffer version = {0};
    for (struct json_pieces members = json_pieces_of(span_of(note));
         !version.size && json_pieces_next(&members);)
        if (json_pieces_key_is(&members, "version"))
            json_add_decoded(&version, members.value);
    report->release = arena_copy_text(&report->arena, version.data, version.size);
}

void report_take_package_release(struct report *report)
{
    for (size_t i = 0; i < report->module_count && !*report->release; i++)
        if (strcmp(report->modules[i].file.path, report->process.program) == 0)
            take_version(report, &report->modules[i]);
    struct report_place top;
    if (!*report->release && report->top.stack &&
        stack_top_place(report, report->top.stack, &top) == ORIGIN_OWN &&
        top.frame->module != REPORT_NO_MODULE)
        take_version(report, &report->modules[top.frame->module]);
}
