/* Ceph's BackTrace, which numbers glibc's frames and drops the module of those that have a name:
 *
 *     *** Caught signal (Aborted) **
 *      ceph version 16.2.15 (618f4408) pacific (stable)
 *      1: /lib/x86_64-linux-gnu/libc.so.6(+0x3c050) [0x7f32a145b050]
 *      2: abort()
 *      3: (OSD::tick(int)+0x19d) [0x55d0c3a1b1d6]
 *      4: (()+0x12890) [0x7f32a1412890]      the first form, before release 16 */
#include "lib/log/dialect/dialects.h"

static bool read_header(struct log_line *line)
{
    struct header_line *header = &line->header;
    struct span rest;
    header->form = FORM_TRACE;
    if (line_start_at(line, "*** Caught signal (", &rest)) {
        header->title = span_before(rest, ")");
        header->kind = dialect_signal_kind(header->title);
    } else if (line_start_at(line, "FAILED ceph_assert(", &rest) ||
               line_start_at(line, "FAILED assert(", &rest) ||
               line_start_at(line, "ceph_abort_msg(", &rest)) {
        header->title = span_between(line->start, rest.end);
        header->kind = span_of("failed assertion");
    } else {
        return line_start_at(line, "ceph version ", &rest);
    }
    return true;
}

/* Moves the start back over "N: ". Away from a header it must be indented, as a test's number in
 * CTest's prefix is not. */
static bool include_number(struct log_line *line)
{
    struct span before = {line->text.at, line->start};
    if (!span_ends(before, ": "))
        return false;
    before.end -= strlen(": ");
    struct span word = {dialect_last_word(before), before.end}, indentation = {before.at, word.at};
    if (!span_take_decimal(&word, &line->frame.number) || !span_is_empty(word))
        return false;
    line->start = indentation.end;
    return line->follows_header || span_is(indentation, " ") || span_ends(indentation, "  ");
}

static bool read_named(struct log_line *line, struct span text)
{
    struct place *place = &line->place;
    const char *open = dialect_last_parentheses(text);
    const char *plus = span_find_last(text, "+0");
    if (!open || !plus || plus <= open + 1 ||
        dialect_last_word(span_between(text.at, open)) != open)
        return false;
    line->start = open;
    struct span function = {open + 1, plus}, offset = {plus + 1, text.end};
    if (!span_is(function, "()") &&
        (span_is(offset, "0)") || span_take_hex(&offset, &place->offset))) {
        place->function = function;
        place->base = BASE_SYMBOL;
    }
    include_number(line); /* the list in a crash's JSON has none */
    return true;
}

static bool read_frame(struct log_line *line)
{
    struct span before;
    if (!dialect_take_return_address(line, &before))
        return false;
    if (read_named(line, before))
        return true;
    if (include_number(line))
        return true;
    if (!glibc_read_module(line, before))
        return false;
    const char *module = line->start;
    if (include_number(line))
        return true;
    /* A name with spaces, or a title, starts further back. */
    const char *colon = span_find_last(span_between(before.at, module), ": ");
    line->start = colon ? colon + strlen(": ") : module;
    return include_number(line);
}

/* A C function's frame has lost its address. */
static bool read_name_alone(struct log_line *line)
{
    line->start = dialect_last_word(line->text);
    return span_ends(line->text, "()") && include_number(line);
}

const struct dialect ceph_dialect = {
    "Ceph", (const struct line_rule[]){
                {LINE_HEADER,
                 read_header,
                 {"*** Caught signal (", "ceph version ", "FAILED ", "ceph_abort_msg("}},
                {LINE_FRAME, read_frame, {"[0x"}},
                {LINE_FRAME, read_name_alone, {0}},
                {0}}};
