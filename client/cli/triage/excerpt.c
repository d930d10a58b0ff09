#include "client/cli/triage/excerpt.h"

#include "client/cli/triage/colour.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/clock.h"
#include "daemon/base/escape.h"
#include "daemon/base/file.h"
#include "daemon/report/sanitizer/span.h"

enum {
    SOURCE_SIZE_MAX = 64 * 1024 * 1024,
    SHOWN_LINE_MAX = 400,
};

/* A relative path, as -ffile-prefix-map leaves it, is tried from here and from where the program
 * ran. */
static int open_source(const struct report *report, const char *path)
{
    int fd = file_open_regular(AT_FDCWD, path, 0);
    if (fd >= 0 || *path == '/' || !*report->process.directory)
        return fd;
    AUTO_BUFFER struct buffer whole = {0};
    buffer_printf(&whole, "%s/%s", report->process.directory, path);
    return file_open_regular(AT_FDCWD, buffer_text(&whole), 0);
}

static void add_line(struct buffer *out, struct span line, size_t number, bool is_marked,
                     bool colour)
{
    line = span_without_line_ending(line);
    size_t size = span_size(line) < SHOWN_LINE_MAX ? span_size(line) : SHOWN_LINE_MAX;
    buffer_printf(out, "%s      %c %5zu | ", colour && is_marked ? COLOUR_LINE : "",
                  is_marked ? '>' : ' ', number);
    escape_bytes(out, ESCAPE_LINES, line.at, size);
    buffer_printf(out, "%s%s\n", size < span_size(line) ? "..." : "",
                  colour && is_marked ? COLOUR_OFF : "");
}

void excerpt_add(struct buffer *out, const struct report *report, const struct source_frame *source,
                 struct excerpt_style style)
{
    AUTO_CLOSE int fd = source->file && source->line ? open_source(report, source->file) : -1;
    AUTO_BUFFER struct buffer content = {0};
    struct stat status;
    /* The files of /proc claim to be empty, and some of them block. */
    if (fd < 0 || fstat(fd, &status) < 0 || !status.st_size || status.st_size > SOURCE_SIZE_MAX ||
        file_read_all(fd, SOURCE_SIZE_MAX, &content) < 0)
        return;
    struct span text = buffer_span(&content), line;
    span_skip(&text, "\xef\xbb\xbf");
    size_t start = out->size, number = 0;
    while (number < (size_t)source->line + style.context && span_take_line(&text, &line))
        if (++number + style.context >= source->line)
            add_line(out, line, number, number == source->line, style.colour);
    if (number < source->line)
        out->size = start;
    else if ((uint64_t)status.st_mtime > report->received / MICROSECONDS_PER_SECOND)
        buffer_add_text(out, "        (the file has changed since this report)\n");
}
