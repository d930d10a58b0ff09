/* The text of a stored report: its log, with the names that are in the model. */
#include "lib/base/escape.h"
#include "lib/log/reading.h"
#include "lib/log/rebuild.h"
#include "lib/log/report_log.h"
#include "proto/places.h"

enum {
    NAMED_GLOBALS_MAX = 64 /* a sanitizer's report has one or two */
};

struct renderer {
    const struct report *report;
    const struct kept_line *kept; /* the line in hand, if it is one of those */
    bool used[WIRE_MODULES_MAX];
};

/* Any place but the line's own is a placeholder's, and so has an address. */
static bool find_module(struct renderer *renderer, const struct place *place,
                        struct module_match *match)
{
    const struct report *report = renderer->report;
    int number = renderer->kept && place == &renderer->kept->line.place
                     ? renderer->kept->module
                     : address_map_find(&report->reading->modules, place->address);
    if (number == REPORT_NO_MODULE)
        return false;
    const struct report_module *module = &report->modules[number];
    renderer->used[number] = true;
    *match =
        (struct module_match){module->symbols, module->file.path,
                              place->has_address ? place->address - module->bias : place->offset};
    return true;
}

/* A SUMMARY without names repeats the top frame. */
static const struct report_frame *find_frame(const struct renderer *renderer,
                                             const struct place *place,
                                             const struct module_match *module)
{
    const struct report *report = renderer->report;
    const struct kept_line *kept = renderer->kept;
    if (!kept || place != &kept->line.place || !report->stack_count)
        return NULL;
    if (kept->has_frame)
        return &report->stacks[kept->stack].frames[kept->frame];
    const struct report_frame *top = report->stacks->frames;
    return kept->line.kind == LINE_SUMMARY && top && top->module == kept->module &&
                   top->pc - report->modules[top->module].bias == module->offset
               ? top
               : NULL;
}

static size_t find_code(void *renderer, const struct place *place, struct module_match *module,
                        struct source_frame *frames)
{
    if (!find_module(renderer, place, module))
        return 0;
    const struct report_frame *frame = find_frame(renderer, place, module);
    if (!frame) {
        int count =
            module->symbols ? symbols_find_code(module->symbols, module->offset, true, frames) : 0;
        return count > 0 ? (size_t)count : 0;
    }
    /* The line has those names already. */
    if (frame->is_named)
        return 0;
    size_t count = 0;
    for (; count < frame->source_count && count < INDEX_INLINE_DEPTH_MAX; count++) {
        frames[count] = frame->source[count];
        frames[count].function = frames[count].stored_name ?: frames[count].function;
    }
    return count;
}

/* A report that is finished again has globals that were named on another machine. */
static bool find_named_global(const struct report *report, const struct module_match *module,
                              struct source_variable *variable)
{
    for (size_t i = 0; i < report->location_count && i < NAMED_GLOBALS_MAX; i++) {
        const struct report_location *global = &report->locations[i];
        if (global->kind != LOCATION_GLOBAL || !global->placeholder ||
            global->module == REPORT_NO_MODULE)
            continue;
        const struct report_module *own = &report->modules[global->module];
        uint64_t start = global->address - global->offset - own->bias;
        if (own->file.path == module->path && module->offset - start < global->size) {
            *variable = (struct source_variable){global->name, start, global->size, global->file,
                                                 global->line};
            return true;
        }
    }
    return false;
}

static bool find_data(void *context, const struct place *place, struct module_match *module,
                      struct source_variable *variable)
{
    struct renderer *renderer = context;
    if (!find_module(renderer, place, module))
        return false;
    if (module->symbols && symbols_find_data(module->symbols, module->offset, variable) > 0)
        return true;
    return find_named_global(renderer->report, module, variable);
}

static void add_missing_modules(const struct renderer *renderer, struct buffer *out)
{
    const struct report *report = renderer->report;
    for (size_t i = 0; i < report->module_count; i++) {
        const struct report_module *module = &report->modules[i];
        if (renderer->used[i] && module->symbols && !symbols_index(module->symbols))
            escape_format(out, "symd: no names for %s: %s\n", module->file.path,
                          symbols_problem(module->symbols));
    }
}

static enum runtime_maker maker_in_note(const struct report *report)
{
    const char *note = report_find_note(report, RUNTIME_NOTE) ?: "";
    return strcmp(note, RUNTIME_CLANG) == 0       ? MAKER_CLANG
           : strcmp(note, RUNTIME_GCC) == 0       ? MAKER_GCC
           : strcmp(note, RUNTIME_NEWER_GCC) == 0 ? MAKER_NEWER_GCC
                                                  : MAKER_UNKNOWN;
}

void report_render_log(const struct report *report, struct buffer *out)
{
    const struct log_reading *reading = report->reading;
    struct renderer renderer = {.report = report};
    AUTO_REBUILDER struct rebuilder rebuilder = {
        .names = {find_code, find_data, &renderer, report_find_note(report, "strip_path_prefix"),
                  .told_maker = maker_in_note(report)}};
    AUTO_BUFFER struct buffer lines = {0};
    const struct kept_line *next = reading->lines;
    struct log_line other = {0};
    for (struct span rest = reading->text, whole; span_take_line(&rest, &whole);) {
        other.text = span_between(whole.at, whole.end - 1);
        other.kind = !next && reading->line_count == KEPT_LINES_MAX ? LINE_PLACEHOLDER : LINE_TEXT;
        renderer.kept = next && next->line.text.at == whole.at ? next : NULL;
        next = renderer.kept ? next->next : next;
        rebuild_line(&rebuilder, renderer.kept ? &renderer.kept->line : &other,
                     &(struct editor){whole, other.text, .out = &lines});
    }
    rebuild_finish(&rebuilder, &lines);
    escape_bytes(out, ESCAPE_LINES, lines.data, lines.size);
    out->failed |= lines.failed;
    add_missing_modules(&renderer, out);
}

void report_restore_log(const struct report *finished, struct buffer *out)
{
    AUTO_REPORT struct report report = report_empty();
    report.log = finished->log;
    report.process = finished->process;
    for (size_t i = 0; i < finished->module_count && report_add_module(&report); i++) {
        report.modules[i] = finished->modules[i];
        report.modules[i].file.fd = -1;
        report.modules[i].symbols = NULL;
    }
    if (report_read_log(&report) < 0) {
        out->failed = true;
        return;
    }
    for (size_t i = 0; i < report.stack_count && i < finished->stack_count; i++) {
        const struct report_stack *named = &finished->stacks[i];
        for (size_t j = 0; j < report.stacks[i].frame_count && j < named->frame_count; j++) {
            struct report_frame *frame = &report.stacks[i].frames[j];
            frame->source = named->frames[j].source;
            frame->source_count =
                frame->pc == named->frames[j].pc ? named->frames[j].source_count : 0;
        }
    }
    for (size_t i = 0; i < report.location_count && i < finished->location_count; i++)
        if (report.locations[i].placeholder &&
            report.locations[i].module == finished->locations[i].module)
            report.locations[i] = finished->locations[i];
    report_render_log(&report, out);
}
