/* The replies of llvm-symbolizer's pipe protocol, for callers with a buffer of fixed size. */
#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/symbols/internal.h"

enum {
    NUMBERS_SIZE_MAX = 48, /* all of one frame or variable but its two strings */
};

struct answer {
    struct symbols *symbols;
    const struct answer_style *style;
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
    const struct answer_style *style = answer->style;
    if (style->demangles_as_llvm && !style->no_demangle)
        add_text(answer, symbols_demangle_as_llvm(answer->symbols, name), false);
    else
        add_text(answer, name, !style->no_demangle);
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
    size_t capacity = answer->style->capacity, inner = 1, outer = count > 1;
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

int symbols_find_code(struct symbols *symbols, uint64_t address, bool inlines,
                      struct source_frame frames[INDEX_INLINE_DEPTH_MAX])
{
    struct index *index = symbols_index_at(symbols, address);
    int count = index ? index_find_code(index, address, frames, INDEX_INLINE_DEPTH_MAX) : 0;
    for (int i = 0; i < count; i++) {
        symbols_expect(symbols, frames[i].function);
        symbols_expect(symbols, frames[i].file);
    }
    if (count <= 0)
        frames[0] = (struct source_frame){0};
    else if (!inlines)
        frames[0].function = frames[count - 1].function;
    return count < 0 ? count : count && inlines ? count : 1;
}

int symbols_answer_code(struct symbols *symbols, uint64_t address, const struct answer_style *style,
                        struct buffer *out)
{
    struct source_frame frames[INDEX_INLINE_DEPTH_MAX];
    int count = symbols_find_code(symbols, address, !style->no_inlines, frames);
    if (count < 0)
        return count;
    if (style->edit_frames && (frames->function || frames->file))
        style->edit_frames(symbols_index_at(symbols, address), address, frames, (size_t)count);
    struct answer answer = {symbols, style, SIZE_MAX, out};
    size_t start = out->size;
    for (int i = 0; i < count; i++)
        add_frame(&answer, &frames[i]);
    if (style->capacity && out->size - start + 1 >= style->capacity) {
        out->size = start;
        add_shortened(&answer, frames, (size_t)count);
    }
    buffer_add_char(out, '\n');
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
    struct answer_style style = {.no_demangle = !demangled};
    add_variable(&(struct answer){symbols, &style, SIZE_MAX, out}, variable);
}

int symbols_answer_data(struct symbols *symbols, uint64_t address, const struct answer_style *style,
                        struct buffer *out)
{
    struct index *index = symbols_index_at(symbols, address);
    struct source_variable variable;
    int found = index ? index_find_data(index, address, &variable) : 0;
    if (found < 0)
        return found;
    if (!found)
        variable = (struct source_variable){0};
    variable.file = style->no_variable_source ? NULL : variable.file;
    struct answer answer = {symbols, style, SIZE_MAX, out};
    size_t start = out->size;
    add_variable(&answer, &variable);
    if (style->capacity && out->size - start + 1 >= style->capacity) {
        out->size = start;
        answer.text_limit = share_of(style->capacity / 2, 1);
        add_variable(&answer, &variable);
    }
    buffer_add_char(out, '\n');
    return 0;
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
    struct answer answer = {symbols, &(struct answer_style){.no_demangle = true}, SIZE_MAX, out};
    add_name_line(&answer, local->function);
    add_name_line(&answer, local->name);
    add_text(&answer, local->file, false);
    buffer_printf(out, ":%" PRIu32 "\n", local->line);
    add_number(local->has_frame_offset, local->frame_offset, ' ', out);
    add_number(local->has_size, (int64_t)local->size, ' ', out);
    add_number(local->has_tag_offset, (int64_t)local->tag_offset, '\n', out);
}

int symbols_answer_frame(struct symbols *symbols, uint64_t address,
                         const struct answer_style *style, struct buffer *out)
{
    struct index *index = symbols ? symbols_index_at(symbols, address) : NULL;
    size_t start = out->size;
    int found = 0;
    struct source_local local;
    for (size_t i = 0; index && (found = index_find_local(index, address, i, &local)) > 0; i++) {
        size_t before = out->size;
        symbols_add_local(symbols, &local, out);
        if (style->capacity && out->size - start + 1 >= style->capacity) {
            out->size = before;
            break;
        }
    }
    buffer_add_text(out, out->size == start ? "??\n\n" : "\n");
    return found < 0 ? found : 0;
}
