#include "lib/log/placeholders.h"

#include "lib/base/escape.h"
#include "lib/log/dialect/sanitizer.h"

static void add_unresolved(const struct module_match *module, uint64_t address, struct buffer *out)
{
    if (module->path)
        escape_format(out, "%s+", module->path);
    buffer_add_hex(out, module->path ? module->offset : address);
}

static void replace_data(struct names *names, uint64_t address, struct buffer *out)
{
    struct place place = {.has_address = true, .address = address};
    struct module_match module;
    struct source_variable variable;
    if (names_find_data(names, &place, AS_RUNTIME, &module, &variable))
        escape_text(out, ESCAPE_LINE, variable.name);
    else
        add_unresolved(&module, address, out);
}

/* Where the function is followed by what stands for an unknown file, that is filled too. */
static void replace_code(struct names *names, uint64_t address, struct editor *editor)
{
    struct place place = {.has_address = true, .address = address};
    struct span rest = editor->text;
    bool has_location = span_skip(&rest, " ") &&
                        (span_skip(&rest, "<null>") || sanitizer_take_module(&rest, &place));
    /* The frames of the line's own look-up may still be in use. */
    __attribute__((cleanup(names_deinit))) struct names own = *names;
    own.frames = NULL;
    struct code code;
    names_find_code(&own, &place, AS_RUNTIME, &code);
    if (code.count && code.frames->function)
        escape_text(editor->out, ESCAPE_LINE, code.frames->function);
    else
        add_unresolved(&code.module, address, editor->out);
    if (has_location && code.count && code.frames->file) {
        editor_cut(editor, span_between(editor->text.at + 1, rest.at));
        names_add_location(names, code.frames, editor->out);
    }
}

void placeholders_fill(struct names *names, struct editor *editor)
{
    for (struct placeholder found; sanitizer_find_placeholder(editor->text, &found);) {
        editor_cut(editor, found.text);
        if (found.is_data)
            replace_data(names, found.address, editor->out);
        else
            replace_code(names, found.address, editor);
    }
}

static void start_token_part(size_t *count, struct buffer *out)
{
    if ((*count)++)
        buffer_add_text(out, "--");
}

void placeholders_fill_token(struct names *names, struct span token, size_t *length,
                             struct editor *editor)
{
    struct span part;
    struct placeholder found;
    if (!sanitizer_find_placeholder(token, &found))
        return;
    size_t count = 0;
    for (struct span rest = token; span_take_part(&rest, "--", &part);)
        count++;
    *length = count > *length ? count : *length;

    editor_cut(editor, token);
    for (count = 0; count < *length && span_take_part(&token, "--", &part);) {
        if (!sanitizer_find_placeholder(part, &found)) {
            start_token_part(&count, editor->out);
            escape_bytes(editor->out, ESCAPE_LINE, part.at, span_size(part));
            continue;
        }
        struct code code;
        names_find_code(names, &(struct place){.has_address = true, .address = found.address},
                        AS_RUNTIME, &code);
        for (size_t i = 0; (!i || i < code.count) && count < *length; i++) {
            start_token_part(&count, editor->out);
            if (code.count && code.frames[i].function)
                escape_text(editor->out, ESCAPE_LINE, code.frames[i].function);
        }
    }
}
