#include "client/cli/export/source_lines.h"

#include <sys/stat.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
    FILE_SIZE_MAX = 64 * 1024 * 1024,
    TOTAL_SIZE_MAX = 1024 * 1024 * 1024,
};

void source_lines_deinit(struct source_lines *sources)
{
    table_deinit(&sources->files);
    arena_deinit(&sources->arena);
}

static void read_text(struct source_lines *sources, const char *path, struct source_text *text)
{
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    struct stat status;
    /* The files of /proc claim to be empty, and some of them block. */
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || status.st_size > FILE_SIZE_MAX ||
        file_read_all(fd, FILE_SIZE_MAX, &content) < 0)
        return;
    size_t count = 0;
    for (struct span rest = buffer_span(&content), line; span_take_line(&rest, &line);)
        count++;
    const char *copy = arena_copy_text(&sources->arena, content.data, content.size);
    const char **lines = arena_allocate(&sources->arena, count + 1, sizeof(const char *));
    if (sources->arena.failed)
        return;
    sources->size += content.size + count * sizeof(const char *);
    struct span rest = span_between(copy, copy + content.size);
    for (struct span line; span_take_line(&rest, &line);)
        lines[text->count++] = line.at;
    lines[count] = rest.end;
    text->lines = lines;
}

const struct source_text *source_lines_get(struct source_lines *sources, const char *path)
{
    static const struct source_text none;
    size_t size = strlen(path);
    struct source_text *text = table_get(&sources->files, path, size);
    if (text)
        return text;
    text = arena_allocate(&sources->arena, 1, sizeof *text);
    const char *key = arena_copy_text(&sources->arena, path, size);
    if (sources->arena.failed || sources->size > TOTAL_SIZE_MAX ||
        table_put(&sources->files, key, size, text) < 0)
        return &none;
    read_text(sources, path, text);
    return text;
}
