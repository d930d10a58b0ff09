/* The one escaper. Text from clients and from DWARF passes through it on its way to any output.
 *
 * In every style the result is valid UTF-8, and a byte that is not part of valid UTF-8 becomes
 * the four characters \xNN. So do control characters (C0, DEL, C1, the line and paragraph
 * separators, and the bidirectional overrides), except where a style says otherwise. */
#pragma once

#include "lib/base/buffer.h"

enum escape_style {
    ESCAPE_LINE,  /* one line of a terminal, a log or a pipe protocol */
    ESCAPE_LINES, /* the same, keeping newlines and tabs */
    ESCAPE_JSON,  /* the inside of a JSON string: control characters take JSON's own escapes */
    ESCAPE_XML,   /* character data or an attribute value: newlines and tabs become references */
    ESCAPE_UTF8,  /* for a library that escapes by itself: control characters but NUL are kept */
};

void escape_bytes(struct buffer *out, enum escape_style style, const void *data, size_t size);

/* The same in ESCAPE_JSON, with the quotes. */
void escape_json_string(struct buffer *out, const void *data, size_t size);

/* Appends at most `limit` bytes of the escaped text, up to the end of a character, and then `mark`
 * if that is not all. */
void escape_shortened(struct buffer *out, enum escape_style style, const char *text, size_t limit,
                      const char *mark);

/* Appends `format` as it is, with each %s replaced by a text in ESCAPE_LINE. It has no other
 * conversions. */
void escape_format(struct buffer *out, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline void escape_text(struct buffer *out, enum escape_style style, const char *text)
{
    escape_bytes(out, style, text, strlen(text));
}
