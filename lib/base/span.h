/* A stretch of text, and the steps by which it is read. A step that fails changes nothing. */
#pragma once

#include "lib/base/buffer.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct span {
    const char *at, *end;
};

static inline struct span span_between(const char *at, const char *end)
{
    return (struct span){at, end};
}

static inline struct span span_of(const char *text)
{
    return (struct span){text, text + strlen(text)};
}

static inline struct span span_over(struct bytes bytes)
{
    const char *at = (const char *)bytes.data;
    return bytes.size ? span_between(at, at + bytes.size) : span_of("");
}

static inline size_t span_size(struct span span)
{
    return (size_t)(span.end - span.at);
}

static inline bool span_is_empty(struct span span)
{
    return span.at == span.end;
}

static inline bool span_equal(struct span a, struct span b)
{
    return span_size(a) == span_size(b) && (span_is_empty(a) || !memcmp(a.at, b.at, span_size(a)));
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_starts(struct span span, const char *text)
{
    size_t size = strlen(text);
    return span_size(span) >= size && (!size || !memcmp(span.at, text, size));
}

static inline bool span_ends(struct span span, const char *text)
{
    size_t size = strlen(text);
    return span_size(span) >= size && span_starts(span_between(span.end - size, span.end), text);
}

/* The first occurrence of `text`, or NULL. */
static inline const char *span_find(struct span span, const char *text)
{
    return span_is_empty(span) ? NULL : memmem(span.at, span_size(span), text, strlen(text));
}

static inline const char *span_find_char(struct span span, char character)
{
    return span_is_empty(span) ? NULL : memchr(span.at, character, span_size(span));
}

const char *span_find_last(struct span span, const char *text);

/* What precedes the first `text`, or all of the span. */
static inline struct span span_before(struct span span, const char *text)
{
    const char *found = span_find(span, text);
    return found ? span_between(span.at, found) : span;
}

static inline bool span_skip(struct span *span, const char *text)
{
    bool starts = span_starts(*span, text);
    if (starts)
        span->at += strlen(text);
    return starts;
}

static inline bool span_skip_past(struct span *span, const char *text)
{
    const char *found = span_find(*span, text);
    if (found)
        span->at = found + strlen(text);
    return found;
}

/* Takes the text up to the next `separator`, and that too. False if no text is left. */
bool span_take_part(struct span *span, const char *separator, struct span *part);

/* These take a list of texts that ends with NULL. */
bool span_is_any(struct span span, const char *const *texts);
bool span_starts_any(struct span span, const char *const *texts);
bool text_has_any(const char *text, const char *const *texts);

static inline bool text_starts(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static inline bool is_digit(char character)
{
    return character >= '0' && character <= '9';
}

static inline bool is_blank(char character)
{
    return character == ' ' || character == '\t' || character == '\r' || character == '\n';
}

/* These fail on a number that does not fit. */
bool span_take_decimal(struct span *span, uint64_t *value);
bool span_take_hex_digits(struct span *span, uint64_t *value);
/* With "0x". */
bool span_take_hex(struct span *span, uint64_t *value);

/* The next line, with its line ending if it has one. */
bool span_take_line(struct span *span, struct span *line);

struct span span_trim(struct span span);
struct span span_without_line_ending(struct span line);
struct span span_base_name(struct span path);

/* Splits "FILE:LINE:COLUMN" or "FILE:LINE", and returns the line, or 0 if there is none. */
uint32_t span_split_location(struct span location, struct span *file);

/* The size of the colour code, or other invisible mark, with which the span starts, or 0. */
size_t span_colour_size(struct span span);

/* The text without its colour codes: itself if it has none, or else a copy in `scratch`. */
struct span span_without_colours(struct span span, struct buffer *scratch);

static inline void buffer_add_span(struct buffer *buffer, struct span span)
{
    buffer_add(buffer, span.at, span_size(span));
}

static inline struct span buffer_span(const struct buffer *buffer)
{
    return span_over(buffer_bytes(buffer));
}

/* Appends the text with `new` in place of each `old`. Returns whether there was any. */
bool buffer_add_replaced(struct buffer *buffer, struct span text, const char *old, const char *new);
