#include "lib/log/rebuild.h"

#include <inttypes.h>

#include "lib/base/escape.h"
#include "lib/log/dialect/dialects.h"
#include "lib/log/placeholders.h"
#include "lib/log/rebuild_stack.h"

void rebuild_deinit(struct rebuilder *rebuilder)
{
    names_deinit(&rebuilder->names);
    stacks_deinit(&rebuilder->stacks);
}

static void note_access(struct rebuilder *rebuilder, const struct log_line *line)
{
    struct rebuild_access *access =
        &rebuilder->accesses[rebuilder->access_count++ % REBUILD_ACCESSES_MAX];
    prefix_key_of_line(&access->key, line);
    access->address = line->place.address;
}

/* The access that hit this offset of some module, or 0. A bias is a whole number of pages. */
static uint64_t find_access(const struct rebuilder *rebuilder, const struct log_line *line)
{
    struct prefix_key key;
    prefix_key_of_line(&key, line);
    for (size_t age = 1; age <= rebuilder->access_count && age <= REBUILD_ACCESSES_MAX; age++) {
        const struct rebuild_access *access =
            &rebuilder->accesses[(rebuilder->access_count - age) % REBUILD_ACCESSES_MAX];
        if (prefix_key_equal(&access->key, &key) &&
            (access->address - line->place.offset) % PAGE_SIZE_MIN == 0)
            return access->address;
    }
    return 0;
}

static void add_raced_global(const struct log_line *line, uint64_t address,
                             const struct module_match *module,
                             const struct source_variable *variable, struct buffer *out)
{
    escape_format(out, "'%s'", variable->name);
    if (variable->size)
        buffer_printf(out, " of size %" PRIu64, variable->size);
    buffer_printf(out, " at 0x%012" PRIx64 " ",
                  address ? address - (module->offset - variable->start) : 0);
    struct place place = line->place;
    AUTO_BUFFER struct buffer name = {0};
    if (span_is_empty(place.module) && module->path) {
        escape_text(&name, ESCAPE_LINE, span_base_name(span_of(module->path)).at);
        place = (struct place){.module = buffer_span(&name), .offset = module->offset};
    }
    names_add_module(&place, out);
}

/* False if the line is to be left out, as the runtime would have left it out. */
static bool rebuild_raced_global(struct rebuilder *rebuilder, const struct log_line *line,
                                 struct editor *editor)
{
    const struct place *place = &line->place;
    struct module_match module = {0};
    struct source_variable variable;
    bool is_file = !span_starts(place->module, "[");
    if (is_file && names_find_data(&rebuilder->names, place, AS_RUNTIME, &module, &variable)) {
        editor_cut(editor, line->names);
        add_raced_global(line, place->has_address ? place->address : find_access(rebuilder, line),
                         &module, &variable, editor->out);
    } else if (line->naming == NAMING_PLACEHOLDER) {
        /* If the module's symbols are complete, there is no global here. */
        if (!is_file || (module.symbols && !symbols_problem_at(module.symbols, module.offset)))
            return false;
        editor_cut(editor, line->location.name);
        buffer_add_text(editor->out, "<null>");
    }
    return true;
}

static void rebuild_definition(struct names *names, const struct log_line *line,
                               struct editor *editor)
{
    struct module_match module;
    struct source_variable variable;
    if (!names_find_data(names, &line->place, AS_RUNTIME, &module, &variable) ||
        variable.start != module.offset || !variable.file || !variable.line)
        return;
    editor_cut(editor, line->names);
    escape_text(editor->out, ESCAPE_LINE, variable.file);
    buffer_printf(editor->out, ":%" PRIu32, variable.line);
}

static void rebuild_source_location(struct names *names, const struct log_line *line,
                                    struct editor *editor)
{
    struct code code;
    names_find_code(names, &line->place, AS_RUNTIME, &code);
    if (code.count && code.frames->file) {
        editor_cut(editor, line->names);
        names_add_location(names, code.frames, editor->out);
    }
}

/* The line is repeated for each inlined call. */
static void add_names(struct names *names, const struct log_line *line, const struct editor *start)
{
    struct code code;
    names_find_code(names, &line->place, AS_INDEXED, &code);
    for (size_t depth = 0; !depth || depth < code.count; depth++) {
        const struct source_frame *frame = &code.frames[depth];
        struct editor editor = *start;
        bool is_inlined = depth + 1 < code.count;
        editor_keep(&editor, line->names.at);
        if (code.count)
            escape_format(editor.out, " in %s", frame->function ?: "??");
        if (code.count && frame->file) {
            buffer_add_char(editor.out, ' ');
            names_add_location(names, frame, editor.out);
        }
        buffer_add_text(editor.out, is_inlined ? " (inlined)" : "");
        (is_inlined ? editor_finish_line : editor_finish)(&editor);
    }
}

/* Any line of a sanitizer's but a frame. False if it is to be left out. */
static bool edit(struct rebuilder *rebuilder, const struct log_line *line, struct editor *editor)
{
    struct names *names = &rebuilder->names;
    struct prefix_key key;
    if (line->kind == LINE_HEADER && line->header.form != FORM_ONE_LINE) {
        prefix_key_of_line(&key, line);
        editor->out->failed |= !stacks_expect(&rebuilder->stacks, &key, line->header.form);
    }
    if (line->kind == LINE_ACCESS)
        note_access(rebuilder, line);
    else if (line->kind == LINE_SUMMARY)
        rebuild_summary(names, &rebuilder->stacks, line, editor);
    else if (line->kind == LINE_DEDUP_TOKEN)
        placeholders_fill_token(names, line->names, &rebuilder->dedup_token_length, editor);
    else if (line->naming != NAMING_DONE && line->kind != LINE_LOCATION)
        rebuild_source_location(names, line, editor);
    else if (line->naming != NAMING_DONE && !line->location.is_raced)
        rebuild_definition(names, line, editor);
    else if (line->naming != NAMING_DONE && !rebuild_raced_global(rebuilder, line, editor))
        return false;
    placeholders_fill(names, editor);
    return true;
}

void rebuild_line(struct rebuilder *rebuilder, const struct log_line *line, struct editor *editor)
{
    bool is_dropped = rebuilder->drop_blank_line && span_is_empty(line->text);
    rebuilder->drop_blank_line = false;
    if (is_dropped)
        return;
    if (line->kind == LINE_FRAME && line_is_sanitizers(line)) {
        rebuild_frame(&rebuilder->names, &rebuilder->stacks, line, editor);
        return;
    }
    stacks_interrupt(&rebuilder->stacks, line->text);
    if (line->kind == LINE_PLACEHOLDER || line_is_sanitizers(line)) {
        rebuilder->drop_blank_line = !edit(rebuilder, line, editor);
        if (!rebuilder->drop_blank_line)
            editor_finish(editor);
    } else if (line->kind != LINE_TEXT && line->naming == NAMING_RAW) {
        add_names(&rebuilder->names, line, editor);
    } else {
        editor_finish(editor);
    }
}

void rebuild_finish(struct rebuilder *rebuilder, struct buffer *out)
{
    for (size_t i = 0; i < rebuilder->stacks.count; i++)
        if (!rebuilder->stacks.items[i].closed)
            buffer_add_span(out, buffer_span(&rebuilder->stacks.items[i].held));
    stacks_deinit(&rebuilder->stacks);
}
