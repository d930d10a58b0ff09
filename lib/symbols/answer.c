/* The replies of llvm-symbolizer's pipe protocol, for callers with a buffer of fixed size. */
#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/symbols/symbols.h"
#include "proto/wire.h"

enum {
    NUMBERS_SIZE_MAX = 48, /* all of one frame or variable but its two strings */
};

struct answer {
    struct symbols *symbols;
    enum spelling spelling;
    bool demangles;
    size_t capacity;
    size_t text_limit;
    struct buffer *out;
};

static void add_text(const struct answer *answer, const char *text, bool demangled)
{
    struct bytes printable = symbols_printable(answer->symbols, text, demangled);
    if (printable.size > answer->text_limit) {
        printable.size = answer->text_limit;
        while (printable.size > 1 && (printable.data[printable.size] & 0xc0) == 0x80)
            printable.size--; /* not inside a UTF-8 sequence */
    }
    buffer_add(answer->out, printable.data, printable.size);
}

static void add_name_line(const struct answer *answer, const char *name)
{
    if (answer->spelling == SPELLING_CLANG && answer->demangles)
        add_text(answer, symbols_demangle_as_llvm(answer->symbols, name), false);
    else
        add_text(answer, name, answer->demangles);
    buffer_add_char(answer->out, '\n');
}

static void add_frame(const struct answer *answer, const struct source_frame *frame)
{
    add_name_line(answer, frame->function);
    add_text(answer, frame->file, false);
    buffer_add_char(answer->out, ':');
    buffer_add_decimal(answer->out, frame->line);
    buffer_add_char(answer->out, ':');
    buffer_add_decimal(answer->out, frame->column);
    buffer_add_char(answer->out, '\n');
}

static size_t frame_size(const struct answer *answer, const struct source_frame *frame)
{
    size_t start = answer->out->size;
    add_frame(answer, frame);
    size_t size = answer->out->size - start;
    answer->out->size = start;
    return size;
}

/* The longest that each string of `count` frames may be, if all are to fit. */
static size_t share_of(size_t capacity, size_t count)
{
    size_t each = capacity / count;
    return each >= NUMBERS_SIZE_MAX + 2 ? (each - NUMBERS_SIZE_MAX) / 2 : 1;
}

/* Keeps the innermost and the outermost frame, and as many next to them as fit. */
static void add_shortened(struct answer *answer, const struct source_frame *frames, size_t count)
{
    size_t capacity = answer->capacity, inner = 1, outer = count > 1;
    size_t size = 1 + frame_size(answer, frames);
    if (outer)
        size += frame_size(answer, &frames[count - 1]);
    if (size >= capacity)
        answer->text_limit = share_of(capacity, inner + outer);
    while (inner + outer < count) {
        bool take_inner = inner <= outer;
        size += frame_size(answer, &frames[take_inner ? inner : count - outer - 1]);
        if (size >= capacity)
            break;
        inner += take_inner;
        outer += !take_inner;
    }
    for (size_t i = 0; i < count; i++)
        if (i < inner || i >= count - outer)
            add_frame(answer, &frames[i]);
}

static bool fits(const struct answer *answer, size_t start)
{
    return answer->out->size - start + 1 < answer->capacity;
}

static int answer_code(struct answer *answer, uint64_t address, bool inlines)
{
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    int found = symbols_find_code(answer->symbols, address, inlines, frames);
    if (found < 0)
        return found;
    size_t start = answer->out->size;
    size_t count =
        symbols_respell(answer->symbols, address, answer->spelling, frames, (size_t)found) ?: 1;
    for (size_t i = 0; i < count; i++)
        add_frame(answer, &frames[i]);
    if (!fits(answer, start)) {
        answer->out->size = start;
        add_shortened(answer, frames, count);
    }
    return 0;
}

static void add_variable(const struct answer *answer, const struct source_variable *variable)
{
    add_name_line(answer, variable->name);
    buffer_add_decimal(answer->out, variable->start);
    buffer_add_char(answer->out, ' ');
    buffer_add_decimal(answer->out, variable->size);
    buffer_add_char(answer->out, '\n');
    add_text(answer, variable->file, false);
    buffer_add_char(answer->out, ':');
    if (variable->file)
        buffer_add_decimal(answer->out, variable->line);
    else
        buffer_add_char(answer->out, '?');
    buffer_add_text(answer->out, "\n");
}

void symbols_add_variable(struct symbols *symbols, const struct source_variable *variable,
                          bool demangled, struct buffer *out)
{
    add_variable(&(struct answer){symbols, SPELLING_OWN, demangled, 0, SIZE_MAX, out}, variable);
}

static int answer_data(struct answer *answer, uint64_t address)
{
    struct source_variable variable;
    int found = symbols_find_data(answer->symbols, address, &variable);
    if (answer->spelling == SPELLING_GCC)
        variable.file = NULL; /* libbacktrace knows only the symbol */
    size_t start = answer->out->size;
    add_variable(answer, &variable);
    if (!fits(answer, start)) {
        answer->out->size = start;
        answer->text_limit = share_of(answer->capacity / 2, 1);
        add_variable(answer, &variable);
    }
    return found;
}

static void add_number(bool is_known, int64_t value, char after, struct buffer *out)
{
    if (is_known)
        buffer_printf(out, "%" PRId64 "%c", value, after);
    else
        buffer_printf(out, "??%c", after);
}

void symbols_add_local(struct symbols *symbols, const struct source_local *local,
                       struct buffer *out)
{
    struct answer answer = {symbols, .text_limit = SIZE_MAX, .out = out};
    add_name_line(&answer, local->function);
    add_name_line(&answer, local->name);
    add_text(&answer, local->file, false);
    buffer_printf(out, ":%" PRIu32 "\n", local->line);
    add_number(local->has_frame_offset, local->frame_offset, ' ', out);
    add_number(local->has_size, (int64_t)local->size, ' ', out);
    add_number(local->has_tag_offset, (int64_t)local->tag_offset, '\n', out);
}

static int answer_frame(const struct answer *answer, uint64_t address)
{
    struct buffer *out = answer->out;
    struct index *index = symbols_index_at(answer->symbols, address);
    size_t start = out->size;
    int found = 0;
    struct source_local local;
    for (size_t i = 0; index && (found = index_find_local(index, address, i, &local)) > 0; i++) {
        size_t before = out->size;
        symbols_add_local(answer->symbols, &local, out);
        if (!fits(answer, start)) {
            out->size = before;
            break;
        }
    }
    buffer_add_text(out, out->size == start ? "??\n" : "");
    return found;
}

/* A caller that sets both flags leaves the choice to the module's compiler. */
static enum spelling spelling_for(const struct symbols *symbols, unsigned flags)
{
    const struct index *index = symbols_index(symbols);
    bool is_by_clang = index && index_info(index)->clang_version;
    if (flags & WIRE_QUERY_AS_CLANG && (is_by_clang || !(flags & WIRE_QUERY_AS_GCC)))
        return SPELLING_CLANG;
    return flags & WIRE_QUERY_AS_GCC ? SPELLING_GCC : SPELLING_OWN;
}

int symbols_answer(struct symbols *symbols, const struct wire_query *query, struct buffer *out)
{
    static const char *const unknown[] = {[WIRE_QUERY_CODE] = "??\n??:0:0\n\n",
                                          [WIRE_QUERY_DATA] = "??\n0 0\n\n",
                                          [WIRE_QUERY_FRAME] = "??\n\n"};
    if (!symbols) {
        buffer_add_text(out, unknown[query->kind]);
        return 0;
    }
    struct answer answer = {symbols,
                            spelling_for(symbols, query->flags),
                            !(query->flags & WIRE_QUERY_NO_DEMANGLE),
                            query->capacity,
                            SIZE_MAX,
                            out};
    bool inlines = !(query->flags & WIRE_QUERY_NO_INLINES);
    int result = query->kind == WIRE_QUERY_CODE   ? answer_code(&answer, query->address, inlines)
                 : query->kind == WIRE_QUERY_DATA ? answer_data(&answer, query->address)
                                                  : answer_frame(&answer, query->address);
    buffer_add_char(out, '\n');
    return result < 0 ? result : 0;
}
