#include "client/cli/export/columns.h"

#include "lib/base/escape.h"

static bool is_ascii(struct span line)
{
    while (!span_is_empty(line) && !(*line.at & 0x80))
        line.at++;
    return span_is_empty(line);
}

/* clang counts a byte order mark among the first line's columns, and gcc does not. */
static bool has_known_columns(struct span line)
{
    AUTO_BUFFER struct buffer valid = {0};
    escape_bytes(&valid, ESCAPE_UTF8, line.at, span_size(line));
    return valid.size == span_size(line) && !span_starts(line, BYTE_ORDER_MARK);
}

uint32_t columns_convert(struct source_lines *sources, const char *path, uint32_t line,
                         uint32_t column)
{
    if (column <= 1)
        return column;
    const struct source_text *source = source_lines_get(sources, path);
    if (line > source->count)
        return 0;
    struct span text = source_text_line(source, line);
    if (is_ascii(text))
        return column;
    if (span_size(text) < column || !has_known_columns(text))
        return 0;
    uint32_t characters = 0;
    for (uint32_t i = 0; i < column; i++)
        characters += (text.at[i] & 0xc0) != 0x80;
    return characters;
}
