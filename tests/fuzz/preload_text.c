/* What is read of a runtime: its options and cues in the process, and its reports in the run.
 *
 * The input is the options, and then each piece that the runtime prints, with a NUL after each.
 * Every byte must come out of the run's reader once, and in order. */
#include "client/preload/sanitizer/cues.h"
#include "lib/base/cleanup.h"
#include "lib/log/stream.h"

static void take(void *written, const struct log_segment *segment)
{
    if (segment->released > span_size(segment->text))
        abort();
    buffer_add_span(written, span_between(segment->text.at + segment->released, segment->text.end));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_BUFFER struct buffer input = {0}, printed = {0}, written = {0};
    buffer_add(&input, data, size);
    struct runtime runtime = {0};
    const char *piece = buffer_text(&input), *end = piece + input.size;
    options_parse(&runtime.options, piece);
    struct log_stream stream = {.take = take, .context = &written};
    stream.habits = (struct log_habits){false, !runtime.options.no_summary, size % 2,
                                        runtime.options.undefined_prints_stack, false};
    while ((piece += strlen(piece) + 1) < end) {
        buffer_add_text(&printed, piece);
        stream.habits.is_dying |= cue_find(&runtime, piece) == CUE_FATAL;
        log_stream_add(&stream, (struct bytes){(const uint8_t *)piece, strlen(piece)});
        if (strlen(piece) % 3 == 0)
            buffer_add_span(&written, log_stream_release(&stream));
        if (strlen(piece) % 5 == 0)
            log_stream_end_whole(&stream);
    }
    log_stream_end(&stream, true);
    log_stream_deinit(&stream);
    if (!span_equal(buffer_span(&printed), buffer_span(&written)))
        abort();
    return 0;
}
