#include "client/cli/dropin/reply.h"

size_t reply_find_frames(const struct question *question,
                         struct source_frame frames[INDEX_INLINE_DEPTH_MAX])
{
    /* Without inlined frames the GNU layout names the innermost function, as addr2line does. */
    const struct style *style = question->style;
    size_t count = local_module_find_code(question->module, question->address,
                                          style->inlines || style->layout == LAYOUT_GNU, frames);
    if (!frames[0].file)
        frames[0].file = frames[0].symbol_file;
    return style->inlines ? count : 1;
}

static void add_code(const struct question *question, struct buffer *out)
{
    const struct style *style = question->style;
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    size_t count = reply_find_frames(question, frames);
    struct symbols *symbols = question->module->symbols;
    for (const struct source_frame *frame = frames; frame < frames + count; frame++) {
        if (style->names != NAMES_NONE) {
            if (style->pretty && frame > frames)
                buffer_add_text(out, " (inlined by) ");
            style_add_function(style, symbols, frame->function, out);
            if (style->pretty)
                buffer_add_text(out, " at ");
            else
                buffer_add_char(out, '\n');
        }
        style_add_file(style, symbols, frame->file, frame->directory_length, out);
        buffer_add_char(out, ':');
        buffer_add_decimal(out, frame->line);
        if (style->layout == LAYOUT_GNU) {
            style_add_discriminator(frame, out);
        } else {
            buffer_add_char(out, ':');
            buffer_add_decimal(out, frame->column);
        }
        buffer_add_char(out, '\n');
    }
}

static void add_data(const struct question *question, struct buffer *out)
{
    struct source_variable variable;
    local_module_find_data(question->module, question->address, &variable);
    symbols_add_variable(question->module->symbols, &variable, question->style->demangle, out);
}

static void add_locals(const struct question *question, struct buffer *out)
{
    struct source_local local;
    size_t count = 0;
    for (; local_module_find_local(question->module, question->address, count, &local); count++)
        symbols_add_local(question->module->symbols, &local, out);
    if (count == 0)
        buffer_add_text(out, "??\n");
}

void reply_add_text(const struct question *question, struct buffer *out)
{
    const struct style *style = question->style;
    if (style->addresses && question->query.has_address) {
        buffer_add_hex(out, question->query.address);
        buffer_add_text(out, style->pretty ? ": " : "\n");
    }
    if (question->query.kind == QUERY_DATA)
        add_data(question, out);
    else if (question->query.kind == QUERY_FRAME)
        add_locals(question, out);
    else
        add_code(question, out);
    if (style->layout == LAYOUT_LLVM)
        buffer_add_char(out, '\n');
}
