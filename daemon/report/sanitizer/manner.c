#include "daemon/report/sanitizer/manner.h"

#include "daemon/base/cleanup.h"
#include "daemon/report/sanitizer/span.h"
#include "proto/wire.h"

enum {
    FIRST_CLANG_TO_JOIN_BRACKETS = 15,
    LAMBDA_DEPTH_MAX = 16,
};

void manner_of_gcc(struct source_frame *frame)
{
    frame->function = frame->bare_name ? frame->bare_name : frame->function;
    frame->column = 0;
    /* The compilation directory is added only to a bare file name. */
    if (frame->file && frame->directory_length < strlen(frame->file) &&
        strchr(frame->file + frame->directory_length, '/'))
        frame->file += frame->directory_length;
    frame->directory_length = 0;
}

void manner_of_clang(struct source_frame *frame)
{
    frame->file = frame->file ? frame->file : frame->symbol_file;
}

const char *manner_name_data_as_code(struct index *index, uint64_t address)
{
    struct source_frame frame;
    struct source_variable variable;
    return index_find_code(index, address, &frame, 1) == 0 &&
                   index_find_data(index, address, &variable) > 0
               ? variable.name
               : NULL;
}

/* libiberty's spelling, and LLVM's. */
static const char *const spellings[][2] = {
    {"decltype(nullptr)", "std::nullptr_t"},
    {"operator<< <", "operator<<<"},
    {"operator< <", "operator<<"},
    {"___interceptor_", "__interceptor_"},
};

static bool respell_word(struct span *name, struct buffer *out)
{
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (span_skip(name, spellings[i][0])) {
            buffer_add_text(out, spellings[i][1]);
            return true;
        }
    }
    return false;
}

static void respell(struct span name, bool joins_brackets, unsigned depth, struct buffer *out);

/* "{lambda(int)#2}" is "'lambda0'(int)", and "{unnamed type#1}" is "'unnamed'". */
static bool respell_unnamed(struct span *name, bool joins_brackets, unsigned depth,
                            struct buffer *out)
{
    struct span inside = *name;
    bool is_lambda = span_skip(&inside, "{lambda");
    if (depth == LAMBDA_DEPTH_MAX || (!is_lambda && !span_skip(&inside, "{unnamed type")))
        return false;
    struct span rest = inside;
    for (size_t open = 0; !span_is_empty(rest) && (open || !strchr("#}", *rest.at)); rest.at++)
        open += *rest.at == '{' ? 1 : *rest.at == '}' ? SIZE_MAX : 0;
    inside.end = rest.at;
    uint64_t number;
    if (!span_skip(&rest, "#") || !span_take_decimal(&rest, &number) || !span_skip(&rest, "}"))
        return false;
    buffer_add_text(out, is_lambda ? "'lambda" : "'unnamed");
    if (number > 1)
        buffer_add_decimal(out, number - 2);
    buffer_add_char(out, '\'');
    respell(inside, joins_brackets, depth + 1, out);
    *name = rest;
    return true;
}

static void respell(struct span name, bool joins_brackets, unsigned depth, struct buffer *out)
{
    uint64_t number;
    while (!span_is_empty(name)) {
        if (respell_word(&name, out) || respell_unnamed(&name, joins_brackets, depth, out))
            continue;
        if (depth && span_skip(&name, "auto:") && span_take_decimal(&name, &number)) {
            buffer_add_text(out, "auto");
        } else if (!span_is_empty(name)) {
            buffer_add_char(out, *name.at);
            name.at += joins_brackets && span_starts(name, "> >") ? 2 : 1;
        }
    }
}

void manner_respell(struct buffer *text, size_t start, unsigned clang_version)
{
    if (text->failed || start == text->size)
        return;
    struct span name = {text->data + start, text->data + text->size};
    if (!span_find_char(name, ' ') && !span_find_char(name, '(') && !span_starts(name, "___"))
        return;
    AUTO_BUFFER struct buffer original = {0};
    buffer_add_span(&original, name);
    text->size = start;
    text->failed |= original.failed;
    respell(buffer_span(&original), !clang_version || clang_version >= FIRST_CLANG_TO_JOIN_BRACKETS,
            0, text);
}

int manner_answer(struct symbols *symbols, bool is_code, uint64_t address, unsigned flags,
                  struct answer_style style, struct buffer *out)
{
    AUTO_BUFFER struct buffer answer = {0};
    struct index *index = symbols_index_at(symbols, address), *any = symbols_index(symbols);
    unsigned version = any ? index_info(any)->clang_version : 0;
    bool as_clang = flags & WIRE_QUERY_AS_CLANG && (version || !(flags & WIRE_QUERY_AS_GCC));
    style.edit_frame = as_clang                    ? manner_of_clang
                       : flags & WIRE_QUERY_AS_GCC ? manner_of_gcc
                                                   : NULL;
    int error =
        (is_code ? symbols_answer_code : symbols_answer_data)(symbols, address, &style, &answer);
    const char *variable =
        is_code && index && style.edit_frame && span_starts(buffer_span(&answer), "??\n")
            ? manner_name_data_as_code(index, address)
            : NULL;
    if (variable) {
        buffer_clear(&answer);
        buffer_add_span(&answer,
                        span_over(symbols_printable(symbols, variable, !style.no_demangle)));
        buffer_add_text(&answer, "\n??:0:0\n\n");
    }
    struct span lines = buffer_span(&answer), line;
    for (size_t number = 0; span_take_line(&lines, &line); number++) {
        size_t start = out->size;
        buffer_add_span(out, line);
        bool is_name = is_code ? number % 2 == 0 : number == 0;
        if (is_name && as_clang)
            manner_respell(out, start, version);
    }
    out->failed |= answer.failed;
    return error;
}
