/* glibc's backtrace_symbols, and backtrace_symbols_fd, which has no space before the address:
 *
 *     ./app(main+0x1a) [0x55d0c3a1b1d6]      in an exported function
 *     ./app(+0x11d6) [0x55d0c3a1b1d6]        in another, by its link-time address
 *     ./app() [0x4011d6]                     the same without a bias; the second form has no "()"
 *     [0x4011d6]                             in a static program, or in no module
 *
 * Each address is a return address. The program's name is its argv[0], which may be any title. */
#include "lib/log/dialect/dialects.h"

/* "SYMBOL+0xOFFSET", "+0xOFFSET" or nothing. An offset of 0 has no "0x". */
static bool read_offset(struct span text, struct place *place)
{
    place->function = span_before(text, "+");
    text.at = place->function.end;
    if (!span_skip(&text, "+"))
        return span_is_empty(place->function);
    place->base = span_is_empty(place->function) ? BASE_LINK : BASE_SYMBOL;
    return span_is(text, "0") || (span_take_hex(&text, &place->offset) && span_is_empty(text));
}

bool glibc_read_module(struct log_line *line, struct span text)
{
    struct place *place = &line->place;
    const char *open = span_ends(text, ")") ? span_find_last(text, "(") : NULL;
    if (open && !read_offset(span_between(open + 1, text.end - 1), place)) {
        place->function = span_of("");
        place->base = BASE_NONE;
        open = NULL;
    }
    /* Without parentheses, the module and the address touch. */
    if (!open && text.end != line->start)
        return false;
    text.end = open ?: text.end;
    /* PostgreSQL pads its titles. */
    while (place->base == BASE_LINK && span_ends(text, " "))
        text.end--;
    dialect_read_path(line, text);
    dialect_note_function(line, place->function);
    line->frame.may_be_text = !open && !span_find_char(place->module, '/') &&
                              dialect_ends_with_prose(span_between(text.at, line->start));
    return !span_is_empty(place->module);
}

/* Programs often put "#3", "[3]", "(3)" or "frame 3:" before a frame, which is no part of a prefix.
 */
void glibc_start_frame_at(struct log_line *line, const char *start)
{
    line->start = start;
    struct span before = span_trim(span_between(line->text.at, line->start));
    struct span word = {dialect_last_word(before), before.end}, rest = word;
    uint64_t number;
    bool is_marked = span_skip(&rest, "#") || span_skip(&rest, "[") || span_skip(&rest, "(") ||
                     span_ends(span_between(before.at, word.at), "frame ");
    if (is_marked && span_take_decimal(&rest, &number) && span_size(rest) <= 2)
        line->start = word.at;
}

static bool read_frame(struct log_line *line)
{
    struct span before;
    if (!dialect_take_return_address(line, &before))
        return false;
    bool is_bare = span_is_empty(before) || (before.end != line->start && !span_ends(before, ")"));
    if (is_bare ? dialect_ends_with_prose(before) : !glibc_read_module(line, before))
        return false;
    glibc_start_frame_at(line, line->start);
    /* With no offset and no path, it may be an element of an array, or a pointer in a sentence. */
    struct span after = span_trim(span_between(line->names.end, line->text.end));
    return line->place.base != BASE_NONE || span_find_char(line->place.module, '/') ||
           span_is_empty(after) || span_starts(after, "in ") || span_starts(after, "\"");
}

const struct dialect glibc_dialect = {
    "glibc", (const struct line_rule[]){{LINE_FRAME, read_frame, {"[0x"}}, {0}}};
