#include <inttypes.h>

#include "client/dropin/frames.h"
#include "client/dropin/names.h"
#include "lib/base/escape.h"

static void add_place(const struct question *question, const struct source_frame *frame,
                      bool is_approximate, struct buffer *out)
{
    const struct style *style = question->style;
    style_add_file(style, question->module->symbols, frame->file, frame->directory_length, out);
    buffer_add_char(out, ':');
    buffer_add_decimal(out, frame->line);
    if (style->layout != LAYOUT_GNU) {
        buffer_add_char(out, ':');
        buffer_add_decimal(out, frame->column);
    }
    if (is_approximate)
        buffer_add_text(out, " (approximate)");
    if (style->layout == LAYOUT_GNU)
        style_add_discriminator(frame, out);
    buffer_add_char(out, '\n');
    if (!question->context->line_count)
        return;
    AUTO_BUFFER struct buffer source = {0};
    source_context_add(question->context, frame, &source);
    escape_bytes(out, ESCAPE_LINES, buffer_text(&source), source.size);
}

static void add_verbose_place(const struct question *question, const struct source_frame *frame,
                              const struct source_start *start, struct buffer *out)
{
    const struct style *style = question->style;
    struct symbols *symbols = question->module->symbols;
    buffer_add_text(out, "  Filename: ");
    style_add_file(style, symbols, frame->file, frame->directory_length, out);
    if (start->line) {
        buffer_add_text(out, "\n  Function start filename: ");
        style_add_file(style, symbols, start->file, start->directory_length, out);
        buffer_printf(out, "\n  Function start line: %" PRIu32, start->line);
    }
    if (start->has_address && style->layout == LAYOUT_LLVM)
        buffer_printf(out, "\n  Function start address: 0x%" PRIx64, start->address);
    buffer_printf(out, "\n  Line: %" PRIu32 "\n  Column: %" PRIu32 "\n", frame->line,
                  frame->column);
    if (frame->discriminator)
        buffer_printf(out, "  Discriminator: %" PRIu32 "\n", frame->discriminator);
}

static void add_frame(const struct question *question, struct reply_frame frame, void *out)
{
    const struct style *style = question->style;
    if (style->names != NAMES_NONE) {
        if (style->pretty && frame.is_caller)
            buffer_add_text(out, " (inlined by) ");
        style_add_function(style, question->module->symbols, frame.source->function, out);
        if (style->pretty)
            buffer_add_text(out, " at ");
        else
            buffer_add_char(out, '\n');
    }
    if (style->verbose)
        add_verbose_place(question, frame.source, frame.start, out);
    else
        add_place(question, frame.source, frame.is_approximate, out);
    if (style->verbose && frame.is_approximate)
        buffer_add_text(out, "  Approximate: true\n");
}

static void add_code(const struct question *question, struct buffer *out)
{
    if (!frames_visit(question, add_frame, out))
        add_frame(question,
                  (struct reply_frame){&(struct source_frame){0}, &(struct source_start){0}, false,
                                       false},
                  out);
}

static void add_data(const struct question *question, struct buffer *out)
{
    struct source_variable variable;
    local_module_find_data(question->module, question->address, &variable);
    variable.start = names_shown_address(question->module, variable.start);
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
