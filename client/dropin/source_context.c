#include "client/dropin/source_context.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

enum {
    SOURCE_SIZE_MAX = 64 << 20
};

void source_context_deinit(struct source_context *context)
{
    buffer_deinit(&context->path);
    buffer_deinit(&context->text);
}

static struct span load(struct source_context *context, const char *path)
{
    if (!span_is(buffer_span(&context->path), path)) {
        buffer_clear(&context->path);
        buffer_add_text(&context->path, path);
        buffer_clear(&context->text);
        AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
        if (fd < 0 || file_read_all(fd, SOURCE_SIZE_MAX, &context->text) < 0)
            buffer_clear(&context->text);
    }
    return buffer_span(&context->text);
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
    struct span rest = load(context, frame->file), line;
    for (uint64_t number = 1; number <= last && span_take_line(&rest, &line); number++) {
        if (number < first)
            continue;
        buffer_printf(out, "%*" PRIu64 " %c: ", width, number, number == frame->line ? '>' : ' ');
        buffer_add_span(out, span_without_line_ending(line));
        buffer_add_char(out, '\n');
    }
}
