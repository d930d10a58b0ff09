#include "lib/base/span.h"

enum {
    COLOUR_CODE_MAX = 64
};

const char *span_find_last(struct span span, const char *text)
{
    for (const char *at = span.end; at != span.at;) {
        at = memrchr(span.at, text[0], (size_t)(at - span.at));
        if (!at || span_starts(span_between(at, span.end), text))
            return at;
    }
    return NULL;
}

bool span_take_part(struct span *span, const char *separator, struct span *part)
{
    if (span_is_empty(*span))
        return false;
    *part = span_before(*span, separator);
    span->at = part->end;
    span_skip(span, separator);
    return true;
}

bool span_is_any(struct span span, const char *const *texts)
{
    while (*texts && !span_is(span, *texts))
        texts++;
    return *texts;
}

bool span_starts_any(struct span span, const char *const *texts)
{
    for (; *texts && !span_is_empty(span); texts++)
        if (*span.at == **texts && span_starts(span, *texts))
            return true;
    return false;
}

bool text_has_any(const char *text, const char *const *texts)
{
    while (*texts && !strstr(text, *texts))
        texts++;
    return *texts;
}

static inline unsigned digit_value(char character)
{
    unsigned letter = (unsigned)(character | 0x20) - 'a';
    return is_digit(character) ? (unsigned)(character - '0') : letter < 6 ? letter + 10 : 16;
}

static inline bool take_number(struct span *span, unsigned base, uint64_t *value)
{
    const char *at = span->at;
    uint64_t number = 0;
    for (unsigned digit; at != span->end && (digit = digit_value(*at)) < base; at++)
        if (__builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    if (at == span->at)
        return false;
    span->at = at;
    *value = number;
    return true;
}

bool span_take_decimal(struct span *span, uint64_t *value)
{
    return take_number(span, 10, value);
}

bool span_take_hex_digits(struct span *span, uint64_t *value)
{
    return take_number(span, 16, value);
}

bool span_take_hex(struct span *span, uint64_t *value)
{
    struct span rest = *span;
    if (!span_skip(&rest, "0x") || !span_take_hex_digits(&rest, value))
        return false;
    *span = rest;
    return true;
}

bool span_take_line(struct span *span, struct span *line)
{
    const char *newline = span_find_char(*span, '\n');
    *line = span_between(span->at, newline ? newline + 1 : span->end);
    span->at = line->end;
    return !span_is_empty(*line);
}

struct span span_trim(struct span span)
{
    while (span.at != span.end && is_blank(*span.at))
        span.at++;
    while (span.at != span.end && is_blank(span.end[-1]))
        span.end--;
    return span;
}

struct span span_without_line_ending(struct span line)
{
    while (line.at != line.end && (line.end[-1] == '\n' || line.end[-1] == '\r'))
        line.end--;
    return line;
}

struct span span_base_name(struct span path)
{
    const char *slash = span_find_last(path, "/");
    return slash ? span_between(slash + 1, path.end) : path;
}

size_t span_colour_size(struct span span)
{
    /* terminfo's reset starts with the first of these, and Buildkite's times with the second. */
    if (span_starts(span, "\033(B"))
        return strlen("\033(B");
    struct span rest = span;
    uint64_t time;
    if (span_skip(&rest, "\033_bk;t=") && span_take_decimal(&rest, &time) && span_skip(&rest, "\a"))
        return (size_t)(rest.at - span.at);
    if (!span_starts(span, "\033["))
        return 0;
    for (size_t i = 2; i < span_size(span) && i < COLOUR_CODE_MAX; i++) {
        /* CI systems and grep follow a colour with K, "erase to the end of the line". */
        if (span.at[i] == 'm' || span.at[i] == 'K')
            return i + 1;
        if (!is_digit(span.at[i]) && span.at[i] != ';' && span.at[i] != ':')
            break;
    }
    return 0;
}

struct span span_without_colours(struct span span, struct buffer *scratch)
{
    const char *escape = span_find_char(span, '\033');
    if (!escape)
        return span;
    buffer_clear(scratch);
    for (struct span rest = span; !span_is_empty(rest); escape = span_find_char(rest, '\033')) {
        size_t colour = escape ? span_colour_size(span_between(escape, rest.end)) : 0;
        const char *kept = !escape ? rest.end : colour ? escape : escape + 1;
        buffer_add_span(scratch, span_between(rest.at, kept));
        rest.at = kept + colour;
    }
    return scratch->failed ? span : buffer_span(scratch);
}

uint32_t span_split_location(struct span location, struct span *file)
{
    uint64_t line = 0, number;
    *file = location;
    for (int part = 0; part < 2; part++) {
        const char *colon = span_find_last(*file, ":");
        if (!colon)
            break;
        struct span digits = {colon + 1, file->end};
        if (!span_take_decimal(&digits, &number) || !span_is_empty(digits) || number > UINT32_MAX)
            break;
        line = number;
        file->end = colon;
    }
    return (uint32_t)line;
}

bool buffer_add_replaced(struct buffer *buffer, struct span text, const char *old, const char *new)
{
    const char *start = text.at;
    buffer_add_span(buffer, span_before(text, old));
    while (span_skip_past(&text, old)) {
        buffer_add_text(buffer, new);
        buffer_add_span(buffer, span_before(text, old));
    }
    return text.at != start;
}
