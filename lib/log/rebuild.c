/* The rebuilder's main path, and the lines that are not frames. */
#include "lib/log/rebuild.h"

#include <inttypes.h>

#include "lib/base/escape.h"

enum {
    PAGE_SIZE_MIN = 4096
};

void rebuild_deinit(struct rebuilder *rebuilder)
{
    names_deinit(&rebuilder->names);
    stacks_deinit(&rebuilder->stacks);
    buffer_deinit(&rebuilder->scratch);
}

static void add_unresolved(const struct module_match *module, uint64_t address, struct buffer *out)
{
    if (module->path) {
        escape_text(out, ESCAPE_LINE, module->path);
        buffer_add_char(out, '+');
    }
    buffer_add_hex(out, module->path ? module->offset : address);
}

static void replace_data(struct rebuilder *rebuilder, uint64_t address, struct buffer *out)
{
    struct place place = {.has_address = true, .address = address};
    struct module_match module;
    struct source_variable variable;
    if (names_find_data(&rebuilder->names, &place, &module, &variable))
        escape_text(out, ESCAPE_LINE, variable.name);
    else
        add_unresolved(&module, address, out);
}

/* Where the function is followed by what stands for an unknown file, that is filled too. */
static void replace_code(struct rebuilder *rebuilder, uint64_t address, struct editor *editor)
{
    struct place place = {.has_address = true, .address = address};
    struct span rest = editor->text;
    bool has_location =
        span_skip(&rest, " ") && (span_skip(&rest, "<null>") || line_take_module(&rest, &place));
    /* The frames of the line's own look-up may still be in use. */
    __attribute__((cleanup(names_deinit))) struct names names = rebuilder->names;
    names.frames = NULL;
    names.capacity = 0;
    struct code code;
    names_find_code(&names, &place, &code);
    if (code.count && code.frames->function)
        escape_text(editor->out, ESCAPE_LINE, code.frames->function);
    else
        add_unresolved(&code.module, address, editor->out);
    if (has_location && code.count && code.frames->file) {
        editor_cut(editor, span_between(editor->text.at + 1, rest.at));
        names_add_location(&rebuilder->names, code.frames, editor->out);
    }
}

void rebuild_placeholders(struct rebuilder *rebuilder, struct editor *editor)
{
    for (struct placeholder found; line_find_placeholder(editor->text, &found);) {
        editor_cut(editor, found.text);
        if (found.is_data)
            replace_data(rebuilder, found.address, editor->out);
        else
            replace_code(rebuilder, found.address, editor);
    }
}

/* Takes the next of the names that "--" joins. */
static bool take_token_part(struct span *token, struct span *part)
{
    if (span_is_empty(*token))
        return false;
    *part = span_before(*token, "--");
    token->at = part->end;
    span_skip(token, "--");
    return true;
}

static void start_token_part(size_t *count, struct buffer *out)
{
    if ((*count)++)
        buffer_add_text(out, "--");
}

/* The token has the first dedup_token_length functions, inlined ones included. The longest token
 * so far shows that length, as a short stack does not. */
static bool rebuild_dedup_token(struct rebuilder *rebuilder, struct editor *editor)
{
    struct span token = editor->text, part;
    struct placeholder found;
    if (!span_skip_past(&token, "DEDUP_TOKEN: ") || !line_find_placeholder(token, &found))
        return false;
    size_t count = 0;
    for (struct span rest = token; take_token_part(&rest, &part);)
        count++;
    size_t *length = &rebuilder->dedup_token_length;
    *length = count > *length ? count : *length;

    editor_cut(editor, token);
    for (count = 0; count < *length && take_token_part(&token, &part);) {
        if (!line_find_placeholder(part, &found)) {
            start_token_part(&count, editor->out);
            escape_bytes(editor->out, ESCAPE_LINE, part.at, span_size(part));
            continue;
        }
        struct code code;
        names_find_code(&rebuilder->names,
                        &(struct place){.has_address = true, .address = found.address}, &code);
        for (size_t i = 0; (!i || i < code.count) && count < *length; i++) {
            start_token_part(&count, editor->out);
            if (code.count && code.frames[i].function)
                escape_text(editor->out, ESCAPE_LINE, code.frames[i].function);
        }
    }
    editor_finish(editor);
    return true;
}

/* ThreadSanitizer's "  Previous write of size 8 at 0x404090 by main thread:" */
static void note_access(struct rebuilder *rebuilder, struct span line)
{
    struct span rest = line;
    uint64_t size, address;
    if (!span_skip_past(&rest, " of size ") || !span_take_decimal(&rest, &size) ||
        !span_skip(&rest, " at ") || !span_take_hex(&rest, &address) || !span_starts(rest, " by "))
        return;
    const char *indentation = span_find_last(span_between(line.at, rest.at), "  ");
    struct rebuild_access *access =
        &rebuilder->accesses[rebuilder->access_count++ % REBUILD_ACCESSES_MAX];
    prefix_key_init(&access->key, span_between(line.at, indentation ? indentation : line.at));
    access->address = address;
}

/* The access that hit this offset of some module, or 0. A bias is a whole number of pages. */
static uint64_t find_access(const struct rebuilder *rebuilder, struct span line, uint64_t offset)
{
    struct prefix_key key;
    prefix_key_init(&key, span_before(line, "Location is "));
    for (size_t age = 1; age <= rebuilder->access_count && age <= REBUILD_ACCESSES_MAX; age++) {
        const struct rebuild_access *access =
            &rebuilder->accesses[(rebuilder->access_count - age) % REBUILD_ACCESSES_MAX];
        if (prefix_key_equal(&access->key, &key) && (access->address - offset) % PAGE_SIZE_MIN == 0)
            return access->address;
    }
    return 0;
}

static void add_thread_global(const struct thread_global_line *line, uint64_t address,
                              const struct module_match *module,
                              const struct source_variable *variable, struct buffer *out)
{
    buffer_add_char(out, '\'');
    escape_text(out, ESCAPE_LINE, variable->name);
    buffer_add_char(out, '\'');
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

static bool rebuild_thread_global(struct rebuilder *rebuilder, struct editor *editor)
{
    struct thread_global_line line;
    if (!line_read_thread_global(editor->text, &line) || line.naming == NAMING_DONE)
        return false;
    struct module_match module = {0};
    struct source_variable variable;
    bool is_file = !span_starts(line.place.module, "[");
    if (is_file && names_find_data(&rebuilder->names, &line.place, &module, &variable)) {
        uint64_t address = line.place.has_address
                               ? line.place.address
                               : find_access(rebuilder, editor->text, line.place.offset);
        editor_cut(editor, line.names);
        add_thread_global(&line, address, &module, &variable, editor->out);
    } else if (line.naming == NAMING_PLACEHOLDER) {
        /* If the module's symbols are complete, there is no global here. */
        if (!is_file || (module.symbols && !symbols_problem_at(module.symbols, module.offset))) {
            rebuilder->drop_blank_line = true;
            return true;
        }
        editor_cut(editor, line.name);
        buffer_add_text(editor->out, "<null>");
    }
    rebuild_placeholders(rebuilder, editor);
    editor_finish(editor);
    return true;
}

/* From clang 15 on, ASan asks the symbolizer where a global is defined, and without an answer
 * prints the name of its unit. */
static void rebuild_definition(struct rebuilder *rebuilder, struct editor *editor)
{
    struct address_global_line line;
    struct span file;
    if (!line_read_address_global(editor->text, &line) ||
        span_split_location(line.definition, &file))
        return;
    struct place place = {.has_address = true, .address = line.start};
    struct module_match module;
    struct source_variable variable;
    if (!names_find_data(&rebuilder->names, &place, &module, &variable) ||
        variable.start != module.offset || !variable.file || !variable.line)
        return;
    editor_cut(editor, line.definition);
    escape_text(editor->out, ESCAPE_LINE, variable.file);
    buffer_printf(editor->out, ":%" PRIu32, variable.line);
}

static void rebuild_diagnostic(struct rebuilder *rebuilder, struct editor *editor)
{
    struct place place = {.is_short = true};
    struct span found;
    if (!line_read_diagnostic(editor->text, &place, &found))
        return;
    struct code code;
    names_find_code(&rebuilder->names, &place, &code);
    if (code.count && code.frames->file) {
        editor_cut(editor, found);
        names_add_location(&rebuilder->names, code.frames, editor->out);
    }
}

static void note_header(struct rebuilder *rebuilder, struct editor *editor)
{
    struct header_line header;
    struct prefix_key key;
    if (!line_read_header(editor->text, &header))
        return;
    prefix_key_init(&key, span_between(editor->text.at, header.start));
    editor->out->failed |= !stacks_expect(&rebuilder->stacks, &key, header.form);
}

void rebuild_line(struct rebuilder *rebuilder, struct span line, struct buffer *out)
{
    struct editor editor;
    editor_init(&editor, line, &rebuilder->scratch, out);
    bool dropped = rebuilder->drop_blank_line && span_is_empty(editor.text);
    rebuilder->drop_blank_line = false;
    if (dropped || rebuild_frame(rebuilder, &editor))
        return;
    stacks_interrupt(&rebuilder->stacks, editor.text);
    note_header(rebuilder, &editor);
    note_access(rebuilder, editor.text);
    if (rebuild_summary(rebuilder, &editor) || rebuild_dedup_token(rebuilder, &editor) ||
        rebuild_thread_global(rebuilder, &editor))
        return;
    rebuild_definition(rebuilder, &editor);
    rebuild_diagnostic(rebuilder, &editor);
    rebuild_placeholders(rebuilder, &editor);
    editor_finish(&editor);
}

void rebuild_finish(struct rebuilder *rebuilder, struct buffer *out)
{
    for (size_t i = 0; i < rebuilder->stacks.count; i++)
        if (!rebuilder->stacks.items[i].closed)
            buffer_add_span(out, buffer_span(&rebuilder->stacks.items[i].held));
    stacks_deinit(&rebuilder->stacks);
}
