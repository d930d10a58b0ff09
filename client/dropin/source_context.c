#include "client/dropin/source_context.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

enum {
    SOURCE_SIZE_MAX = 64 << 20, /* of one file, and about that of all that are kept */
    LINES_PER_MARK = 32,
};

struct source_file {
    struct buffer text;
    struct buffer marks; /* the offset of the first line, and of each LINES_PER_MARK later */
    char path[];
};

void source_context_deinit(struct source_context *context)
{
    size_t position = 0;
    for (struct source_file *file; (file = table_next(&context->files, &position));) {
        buffer_deinit(&file->text);
        buffer_deinit(&file->marks);
        free(file);
    }
    table_deinit(&context->files);
    context->size = 0;
}

/* A file that cannot be read is empty. NULL without memory. */
static struct source_file *load(struct source_context *context, const char *path)
{
    size_t length = strlen(path);
    struct source_file *file = table_get(&context->files, path, length);
    if (file)
        return file;
    if (context->size > SOURCE_SIZE_MAX)
        source_context_deinit(context);
    file = calloc(1, sizeof *file + length + 1);
    if (!file || table_put(&context->files, memcpy(file->path, path, length), length, file) < 0) {
        free(file);
        return NULL;
    }
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    if (fd < 0 || file_read_all(fd, SOURCE_SIZE_MAX, &file->text) < 0)
        buffer_deinit(&file->text);
    context->size += sizeof *file + length + file->text.size;
    struct span rest = buffer_span(&file->text), line;
    for (size_t number = 0; span_take_line(&rest, &line); number++)
        if (number % LINES_PER_MARK == 0)
            buffer_add(&file->marks, &(size_t){(size_t)(line.at - file->text.data)},
                       sizeof(size_t));
    return file;
}

/* The text from a line on, which counts from 1. */
static struct span text_from(const struct source_file *file, uint64_t first)
{
    size_t mark = (size_t)((first - 1) / LINES_PER_MARK), offset;
    if (!file || mark >= file->marks.size / sizeof offset)
        return span_of("");
    memcpy(&offset, file->marks.data + mark * sizeof offset, sizeof offset);
    struct span rest = buffer_span(&file->text), line;
    rest.at += offset;
    for (uint64_t skipped = (first - 1) % LINES_PER_MARK; skipped; skipped--)
        span_take_line(&rest, &line);
    return rest;
}

/* As in llvm-symbolizer, the column is too narrow for a last number that is a power of ten. */
void source_context_add(struct source_context *context, const struct source_frame *frame,
                        struct buffer *out)
{
    if (!context->line_count || !frame->file)
        return;
    uint32_t before = context->line_count / 2;
    uint64_t first = frame->line > before ? frame->line - before : 1;
    uint64_t last = first + context->line_count - 1;
    int width = 0;
    for (uint64_t power = 1; power < last; power *= 10)
        width++;
    struct span rest = text_from(load(context, frame->file), first), line;
    for (uint64_t number = first; number <= last && span_take_line(&rest, &line); number++) {
        buffer_printf(out, "%*" PRIu64 " %c: ", width, number, number == frame->line ? '>' : ' ');
        buffer_add_span(out, span_without_line_ending(line));
        buffer_add_char(out, '\n');
    }
}
