#include "lib/symbols/spelling.h"

#include "lib/base/span.h"
#include "proto/wire.h"

void spelling_of_gcc(struct index *index, uint64_t address, struct source_frame *frames,
                     size_t count)
{
    (void)index, (void)address;
    for (struct source_frame *frame = frames; frame < frames + count; frame++) {
        frame->function = frame->bare_name ?: frame->function;
        frame->column = 0;
        /* The compilation directory is added only to a bare file name. */
        if (frame->file && frame->directory_length < strlen(frame->file) &&
            strchr(frame->file + frame->directory_length, '/'))
            frame->file += frame->directory_length;
        frame->directory_length = 0;
    }
}

void spelling_of_clang(struct index *index, uint64_t address, struct source_frame *frames,
                       size_t count)
{
    if (!count)
        return;
    frames->file = frames->file ?: frames->symbol_file;
    struct source_frame *outermost = &frames[count - 1];
    outermost->function = index_find_listed_name(index, address) ?: outermost->function;
}

const char *spelling_name_data_as_code(struct index *index, uint64_t address)
{
    struct source_frame frame;
    struct source_variable variable;
    return index_find_code(index, address, &frame, 1) == 0 &&
                   index_find_data(index, address, &variable) > 0
               ? variable.name
               : NULL;
}

int spelling_answer(struct symbols *symbols, bool is_code, uint64_t address, unsigned flags,
                    struct answer_style style, struct buffer *out)
{
    struct index *index = symbols_index_at(symbols, address), *any = symbols_index(symbols);
    bool is_by_clang = any && index_info(any)->clang_version;
    style.demangles_as_llvm =
        flags & WIRE_QUERY_AS_CLANG && (is_by_clang || !(flags & WIRE_QUERY_AS_GCC));
    style.edit_frames = style.demangles_as_llvm     ? spelling_of_clang
                        : flags & WIRE_QUERY_AS_GCC ? spelling_of_gcc
                                                    : NULL;
    style.no_variable_source = style.edit_frames == spelling_of_gcc;
    const char *variable =
        is_code && index && style.edit_frames ? spelling_name_data_as_code(index, address) : NULL;
    if (!variable)
        return (is_code ? symbols_answer_code : symbols_answer_data)(symbols, address, &style, out);
    if (style.demangles_as_llvm && !style.no_demangle)
        variable = symbols_demangle_as_llvm(symbols, variable);
    buffer_add_span(out, span_over(symbols_printable(symbols, variable, !style.no_demangle)));
    buffer_add_text(out, "\n??:0:0\n\n");
    return 0;
}
