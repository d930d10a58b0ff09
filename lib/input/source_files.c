#include "lib/input/source_files.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
    FILE_SIZE_MAX = 64 << 20,
    TOTAL_SIZE_MAX = 1 << 30,
    LINES_PER_MARK = 32,
};

struct source_file {
    const char **marks; /* the first line, and each LINES_PER_MARK later */
    size_t mark_count;
    const char *end;
};

bool source_file_read(const char *path, struct buffer *out, struct stat *status)
{
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    /* The files of /proc claim to be empty, and some of them block. */
    return fd >= 0 && fstat(fd, status) == 0 && status->st_size &&
           status->st_size <= FILE_SIZE_MAX && file_read_all(fd, FILE_SIZE_MAX, out) == 0;
}

void source_files_deinit(struct source_files *files)
{
    table_deinit(&files->by_path);
    arena_deinit(&files->arena);
    files->size = 0;
}

static void load(struct source_files *files, const char *path, struct source_file *file)
{
    AUTO_BUFFER struct buffer text = {0};
    files->size += sizeof *file + strlen(path);
    if (files->size > TOTAL_SIZE_MAX || !source_file_read(path, &text, &(struct stat){0}))
        return;
    const char *copy = arena_copy_buffer(&files->arena, &text);
    if (files->arena.failed)
        return;
    files->size += text.size;
    struct span rest = {copy, file->end = copy + text.size}, line;
    for (size_t number = 0; span_take_line(&rest, &line); number++)
        if (number % LINES_PER_MARK == 0)
            arena_append_text(&files->arena, &file->marks, &file->mark_count, line.at);
}

struct span source_files_from(struct source_files *files, const char *path, uint64_t line)
{
    const char *added = NULL;
    struct source_file *file =
        table_ensure(&files->by_path, &files->arena, span_of(path), sizeof *file, &added);
    if (added)
        load(files, path, file);
    if (files->arena.failed || (line - 1) / LINES_PER_MARK >= file->mark_count)
        return span_of("");
    struct span rest = {file->marks[(line - 1) / LINES_PER_MARK], file->end}, skipped;
    for (uint64_t count = (line - 1) % LINES_PER_MARK; count; count--)
        span_take_line(&rest, &skipped);
    return rest;
}
