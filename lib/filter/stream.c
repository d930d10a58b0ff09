/* Feeds a filter from an input, through a window of fixed size. */
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/filter/filter.h"

enum {
    WINDOW_SIZE = 1024 * 1024,
    LINE_SIZE_MAX = 256 * 1024, /* a longer line passes through unread */
    PAUSE_MILLISECONDS = 50,
};

struct stream {
    struct filter *filter;
    struct input *input;
    int output_fd;
    char *window;
    struct span unread; /* in the window */
    bool at_end;
    int input_error; /* what was read before it is still filtered */
    bool in_long_line;
    size_t shown;           /* how much of the first unread line was written in a pause */
    uint64_t waiting_since; /* for a report's end; 0 if the filter has taken all whole lines */
    struct buffer out;
};

static int write_out(const struct stream *stream, const char *data, size_t size)
{
    int error = stream->out.failed ? -ENOMEM : file_write_all(stream->output_fd, data, size);
    return error < 0 ? log_error(error, "cannot write the symbolized %s", stream->input->name) : 0;
}

static int flush(struct stream *stream, size_t skipped)
{
    struct span text = buffer_span(&stream->out);
    text.at += skipped < span_size(text) ? skipped : span_size(text);
    int error = write_out(stream, text.at, span_size(text));
    buffer_clear(&stream->out);
    return error;
}

/* Writes the output for the next `taken` bytes, without what a pause has shown of it. */
static int advance(struct stream *stream, size_t taken)
{
    struct span shown = {stream->unread.at, stream->unread.at + stream->shown};
    struct span output = buffer_span(&stream->out);
    if (!taken)
        return 0;
    stream->unread.at += taken;
    stream->shown = 0;
    if (span_size(output) >= span_size(shown) &&
        span_equal(shown, span_between(output.at, output.at + span_size(shown))))
        return flush(stream, span_size(shown));
    /* The line was left out, or put off. */
    int error = write_out(stream, "\n", 1);
    return error < 0 ? error : flush(stream, 0);
}

/* Shows a prompt or a row of dots, as far as no edit can change it. */
static int show_unfinished_line(struct stream *stream)
{
    struct span safe = {stream->unread.at, stream->unread.at};
    while (safe.end != stream->unread.end && !strchr("#{('_", *safe.end))
        safe.end++;
    if (span_is_empty(span_trim(safe)) || span_size(safe) <= stream->shown)
        return 0;
    buffer_add_span(&stream->out, safe);
    size_t skipped = stream->shown;
    stream->shown = span_size(safe);
    return flush(stream, skipped);
}

/* The whole lines at the start of the text, up to one that is too long. */
static struct span short_lines(struct span text, bool at_end)
{
    struct span lines = {text.at, text.at};
    while (lines.end != text.end) {
        size_t left = (size_t)(text.end - lines.end);
        struct span step = {lines.end, lines.end + (left < LINE_SIZE_MAX ? left : LINE_SIZE_MAX)};
        const char *newline = span_find_last(step, "\n");
        if (!newline)
            return at_end && left < LINE_SIZE_MAX ? text : lines;
        lines.end = newline + 1;
    }
    return lines;
}

static int pass_long_line(struct stream *stream)
{
    struct span rest = stream->unread, part;
    span_take_line(&rest, &part);
    stream->in_long_line = !span_ends(part, "\n");
    filter_skip(stream->filter, &stream->out);
    buffer_add_span(&stream->out, part);
    return advance(stream, span_size(part));
}

static int feed(struct stream *stream)
{
    int error = 0;
    while (error == 0 && !span_is_empty(stream->unread)) {
        struct span lines = short_lines(stream->unread, stream->at_end);
        bool long_line_next = stream->unread.end - lines.end >= LINE_SIZE_MAX;
        if (stream->in_long_line || (span_is_empty(lines) && long_line_next)) {
            error = pass_long_line(stream);
            continue;
        }
        uint64_t now = clock_monotonic();
        bool overdue =
            stream->waiting_since &&
            now - stream->waiting_since >= filter_patience(stream->filter) * UINT64_C(1000);
        size_t taken = filter_feed(stream->filter, lines,
                                   stream->at_end || long_line_next || overdue, &stream->out);
        if (!taken) {
            if (!span_is_empty(lines) && !stream->waiting_since)
                stream->waiting_since = now;
            break;
        }
        stream->waiting_since = 0;
        error = advance(stream, taken);
    }
    return error;
}

static int fill(struct stream *stream)
{
    size_t size = span_size(stream->unread);
    memmove(stream->window, stream->unread.at, size);
    stream->unread = span_between(stream->window, stream->window + size);

    struct input *input = stream->input;
    int pause = stream->waiting_since ? (int)filter_patience(stream->filter) : PAUSE_MILLISECONDS;
    char *room = stream->window + size;
    ssize_t count = input->read(input, room, WINDOW_SIZE - size, size ? pause : INPUT_NO_TIMEOUT);
    if (count == -ETIME) {
        int error = stream->waiting_since ? 0 : show_unfinished_line(stream);
        if (error < 0 || stream->waiting_since)
            return error;
        count = input->read(input, room, WINDOW_SIZE - size, INPUT_NO_TIMEOUT);
    }
    stream->unread.end += count > 0 ? count : 0;
    stream->at_end = count <= 0;
    stream->input_error = count < 0 ? (int)count : 0;
    return 0;
}

static int run(struct stream *stream)
{
    int error = fill(stream);
    input_warn_of_form(stream->input, stream->unread);
    if (span_starts(stream->unread, BYTE_ORDER_MARK)) {
        buffer_add_text(&stream->out, BYTE_ORDER_MARK);
        error = advance(stream, strlen(BYTE_ORDER_MARK));
    }
    while (error == 0 && (error = feed(stream)) == 0 && !stream->at_end)
        error = fill(stream);
    if (error < 0)
        return error;
    int store_error = filter_finish(stream->filter, &stream->out);
    error = flush(stream, 0);
    return error ?: stream->input_error ?: store_error;
}

int filter_input(const struct filter_options *options, struct input *input, int output_fd)
{
    AUTO_FREE char *window = malloc(WINDOW_SIZE);
    struct filter *filter = window ? filter_create(options) : NULL;
    if (!filter)
        return log_error(-ENOMEM, "cannot read %s", input->name);
    struct stream stream = {filter, input, output_fd, window, .unread = {window, window}};
    int error = run(&stream);
    buffer_deinit(&stream.out);
    filter_destroy(filter);
    return error;
}

int filter_markup_stream(struct cache *cache, int input_fd, int output_fd)
{
    AUTO_FINDER struct finder finder = {.cache = cache};
    struct filter_options options = {.finder = &finder, .markup_only = true};
    struct file_input file = input_from_file("standard input", input_fd);
    return filter_input(&options, &file.input, output_fd);
}
