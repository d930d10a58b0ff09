#include <limits.h>

#include "lib/log/dialect/sanitizer.h"
#include "proto/places.h"

/* The start that both kinds of placeholder share. */
#define PLACEHOLDER_STEM "__symd_"

bool sanitizer_take_placeholder(struct span *text, const char *stem, uint64_t *address)
{
    struct span rest = *text;
    if (!span_skip(&rest, stem) || !span_take_hex_digits(&rest, address))
        return false;
    *text = rest;
    return true;
}

bool sanitizer_find_placeholder(struct span text, struct placeholder *placeholder)
{
    for (const char *at; (at = span_find(text, PLACEHOLDER_STEM)); text.at = at + 1) {
        struct span rest = {at, text.end};
        placeholder->is_data =
            sanitizer_take_placeholder(&rest, PLACEHOLDER_DATA, &placeholder->address);
        if (placeholder->is_data ||
            sanitizer_take_placeholder(&rest, PLACEHOLDER_CODE, &placeholder->address)) {
            placeholder->text = span_between(at, rest.at);
            return true;
        }
    }
    return false;
}

/* Reads the module between `open`, its parenthesis, and `plus`, and all that follows it. */
static bool take_module_at(const char *open, const char *plus, struct span *text,
                           struct place *place)
{
    struct span rest = {plus + 1, text->end};
    if (plus == open + 1 || !span_take_hex(&rest, &place->offset) || !span_skip(&rest, ")"))
        return false;
    place->module = span_between(open + 1, plus);
    dialect_take_build_id(&rest, place);
    text->at = rest.at;
    return true;
}

bool sanitizer_take_module(struct span *text, struct place *place)
{
    if (!span_starts(*text, "("))
        return false;
    struct span near = {text->at, span_size(*text) > PATH_MAX ? text->at + PATH_MAX : text->end};
    for (const char *plus; (plus = span_find_char(near, '+')); near.at = plus + 1)
        if (take_module_at(text->at, plus, text, place))
            return true;
    return false;
}

bool sanitizer_find_module(struct span text, struct place *place, struct span *found)
{
    const char *plus = span_find_last(text, "+0x");
    struct span before = {text.at, plus ?: text.at};
    const char *open = dialect_open_parenthesis(before) ?: span_find_last(before, "(/");
    if (!open || !take_module_at(open, plus, &text, place))
        return false;
    *found = span_between(open, text.at);
    return true;
}

/* Reads "thread T1", "T1" or "main thread". */
static uint64_t read_thread(struct span text)
{
    uint64_t thread;
    if (span_starts(text, "main thread"))
        return 0;
    span_skip(&text, "thread ");
    return span_skip(&text, "T") && span_take_decimal(&text, &thread) ? thread : WIRE_NO_THREAD;
}

uint64_t sanitizer_find_thread(struct span text)
{
    const char *by = span_find_last(text, " by ");
    uint64_t thread =
        by ? read_thread(span_between(by + strlen(" by "), text.end)) : WIRE_NO_THREAD;
    const char *named = span_find(text, "thread T") ?: span_find(text, "main thread");
    /* The header of a deadly signal ends with "T0)". */
    if (!named && span_ends(text, ")") && (named = span_find_last(text, " T")))
        named++;
    return thread == WIRE_NO_THREAD && named ? read_thread(span_between(named, text.end)) : thread;
}
