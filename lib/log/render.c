/* The text of a stored report: its log, rebuilt with the symbols of its modules. */
#include "lib/base/escape.h"
#include "lib/log/module_map.h"
#include "lib/log/rebuild.h"
#include "lib/log/report_log.h"
#include "proto/places.h"

struct renderer {
    struct module_map modules;
    bool used[WIRE_MODULES_MAX];
};

static bool find_module(void *context, const struct place *place, struct module_match *match)
{
    struct renderer *renderer = context;
    int number = module_map_find(&renderer->modules, place);
    if (number < 0)
        return false;
    const struct report_module *module = &renderer->modules.report->modules[number];
    renderer->used[number] = true;
    *match = (struct module_match){
        .symbols = module->symbols,
        .path = module->file.path,
        .offset = place->has_address ? place->address - module->bias : place->offset,
    };
    return true;
}

static void add_missing_modules(const struct renderer *renderer, struct buffer *out)
{
    const struct report *report = renderer->modules.report;
    for (size_t i = 0; i < report->module_count; i++) {
        const struct report_module *module = &report->modules[i];
        if (!renderer->used[i] || !module->symbols || symbols_index(module->symbols))
            continue;
        buffer_add_text(out, "symd: no names for ");
        escape_text(out, ESCAPE_LINE, module->file.path);
        buffer_add_text(out, ": ");
        escape_text(out, ESCAPE_LINE, symbols_problem(module->symbols));
        buffer_add_char(out, '\n');
    }
}

static void flush(struct buffer *lines, struct buffer *out)
{
    escape_bytes(out, ESCAPE_LINES, lines->data, lines->size);
    out->failed |= lines->failed;
    buffer_clear(lines);
}

static enum runtime_maker maker_in_note(const struct report *report)
{
    const char *note = report_find_note(report, RUNTIME_NOTE) ?: "";
    return strcmp(note, RUNTIME_CLANG) == 0       ? MAKER_CLANG
           : strcmp(note, RUNTIME_GCC) == 0       ? MAKER_GCC
           : strcmp(note, RUNTIME_NEWER_GCC) == 0 ? MAKER_NEWER_GCC
                                                  : MAKER_UNKNOWN;
}

void sanitizer_render(const struct report *report, struct buffer *out)
{
    struct renderer renderer = {0};
    module_map_init(&renderer.modules, report);
    AUTO_REBUILDER struct rebuilder rebuilder = {
        .names = {.find_module = find_module,
                  .context = &renderer,
                  .told_maker = maker_in_note(report),
                  .strip_path_prefix = report_find_note(report, "strip_path_prefix")}};
    AUTO_BUFFER struct buffer plain = {0}, ended = {0}, lines = {0};
    struct span log = span_over(report->log);
    for (struct span line; span_take_line(&log, &line);) {
        line = span_without_colours(line, &plain);
        /* A log can end with a colour code on a line of its own. */
        if (span_is_empty(line))
            continue;
        if (!span_ends(line, "\n") || span_ends(line, "\r\n")) {
            buffer_clear(&ended);
            buffer_add_span(&ended, span_without_line_ending(line));
            buffer_add_char(&ended, '\n');
            lines.failed |= ended.failed;
            line = buffer_span(&ended);
        }
        rebuild_line(&rebuilder, line, &lines);
        flush(&lines, out);
    }
    rebuild_finish(&rebuilder, &lines);
    flush(&lines, out);
    add_missing_modules(&renderer, out);
    out->failed |= renderer.modules.arena.failed;
    module_map_deinit(&renderer.modules);
}
