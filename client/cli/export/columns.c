#include "client/cli/export/columns.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

enum {
    SOURCE_SIZE_MAX = 64 * 1024 * 1024
};

/* Only the lines that are not ASCII are kept. */
struct source {
    uint32_t line_count;
    struct wide_line {
        uint32_t number;
        const char *text; /* empty if its columns cannot be known */
    } *lines;
    size_t count;
};

void columns_deinit(struct columns *columns)
{
    table_deinit(&columns->files);
    arena_deinit(&columns->arena);
}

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

static void read_source(struct source *source, const char *path, struct arena *arena)
{
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    struct stat status;
    /* The files of /proc claim to be empty, and some of them block. */
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || status.st_size > SOURCE_SIZE_MAX ||
        file_read_all(fd, SOURCE_SIZE_MAX, &content) < 0)
        return;
    for (struct span rest = buffer_span(&content), line; span_take_line(&rest, &line);) {
        source->line_count++;
        struct wide_line *wide =
            is_ascii(line) ? NULL
                           : arena_append(arena, &source->lines, &source->count, sizeof *wide);
        if (wide)
            *wide = (struct wide_line){
                source->line_count,
                has_known_columns(line) ? arena_copy_text(arena, line.at, span_size(line)) : ""};
    }
}

static const struct source *find_source(struct columns *columns, const char *path)
{
    size_t size = strlen(path);
    struct source *source = table_get(&columns->files, path, size);
    if (source)
        return source;
    source = arena_allocate(&columns->arena, 1, sizeof *source);
    const char *key = arena_copy_text(&columns->arena, path, size);
    if (columns->arena.failed || table_put(&columns->files, key, size, source) < 0)
        return NULL;
    read_source(source, path, &columns->arena);
    return source;
}

static int compare_lines(const void *number, const void *line)
{
    uint32_t left = *(const uint32_t *)number, right = ((const struct wide_line *)line)->number;
    return (left > right) - (left < right);
}

uint32_t columns_convert(struct columns *columns, const char *path, uint32_t line, uint32_t column)
{
    if (column <= 1)
        return column;
    const struct source *source = find_source(columns, path);
    if (!source || columns->arena.failed || line > source->line_count)
        return 0;
    const struct wide_line *wide =
        source->count ? bsearch(&line, source->lines, source->count, sizeof *wide, compare_lines)
                      : NULL;
    if (!wide)
        return column;
    if (strnlen(wide->text, column) < column)
        return 0;
    uint32_t characters = 0;
    for (uint32_t i = 0; i < column; i++)
        characters += (wide->text[i] & 0xc0) != 0x80;
    return characters;
}
