#include "client/dropin/source_context.h"

#include <inttypes.h>

#include "lib/base/span.h"

enum {
    KEPT_SIZE_MAX = 64 << 20 /* past it, one more file has the others forgotten */
};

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
    if (context->files.size > KEPT_SIZE_MAX &&
        !table_get_text(&context->files.by_path, frame->file))
        source_files_deinit(&context->files);
    struct span rest = source_files_from(&context->files, frame->file, first), line;
    for (uint64_t number = first; number <= last && span_take_line(&rest, &line); number++) {
        buffer_printf(out, "%*" PRIu64 " %c: ", width, number, number == frame->line ? '>' : ' ');
        buffer_add_span(out, span_without_line_ending(line));
        buffer_add_char(out, '\n');
    }
}
