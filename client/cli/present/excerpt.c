#include "client/cli/present/excerpt.h"

#include <inttypes.h>

#include "client/cli/present/colour.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/hash.h"
#include "lib/finish/signature.h"
#include "lib/input/source_files.h"
#include "lib/log/dialect/reader.h"

enum {
    SHOWN_LINE_MAX = 400,
};

/* Empty if the file cannot be read. A relative path, as -ffile-prefix-map and UBSan leave it, is
 * tried from where the program ran, and then from here. */
static struct span read_source(const struct report *report, const char *path,
                               struct buffer *content, struct stat *status)
{
    AUTO_BUFFER struct buffer whole = {0};
    if (*path != '/' && *report->process.directory)
        buffer_printf(&whole, "%s/%s", report->process.directory, path);
    if (!source_file_read(access(buffer_text(&whole), R_OK) == 0 ? buffer_text(&whole) : path,
                          content, status))
        return span_of("");
    struct span text = buffer_span(content);
    span_skip(&text, BYTE_ORDER_MARK);
    return text;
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
    if (!source->file || !source->line)
        return;
    AUTO_BUFFER struct buffer content = {0};
    struct stat status = {0};
    struct span text = read_source(report, source->file, &content, &status), line;
    size_t start = out->size, number = 0;
    while (number < (size_t)source->line + style.context && span_take_line(&text, &line))
        if (++number + style.context >= source->line)
            add_line(out, line, number, number == source->line, style.colour);
    if (number < source->line)
        out->size = start;
    else if ((uint64_t)status.st_mtime > report->received / MICROSECONDS_PER_SECOND)
        buffer_add_text(out, "        (the file has changed since this report)\n");
}

/* The line in the log's header, or 0 if that is not UBSan's. */
static uint32_t find_named_line(struct span log, struct buffer *path)
{
    AUTO_BUFFER struct buffer scratch = {0};
    for (struct span line, file; span_take_line(&log, &line);) {
        struct log_line read =
            log_line_of(span_without_line_ending(span_without_colours(line, &scratch)));
        if (read.kind != LINE_HEADER)
            continue;
        if (read.header.form != FORM_UNDEFINED)
            break;
        uint32_t number =
            span_split_location(span_between(read.text.at, read.header.location.end), &file);
        buffer_add_span(path, file);
        return number;
    }
    return 0;
}

void excerpt_note_line(struct report *report)
{
    AUTO_BUFFER struct buffer path = {0}, content = {0};
    uint32_t number = find_named_line(span_over(report->log), &path), copies = 0;
    if (!number || span_find(span_over(report->log), " #0 "))
        return;
    struct span text = read_source(report, buffer_text(&path), &content, &(struct stat){0});
    struct span rest = text, named = text;
    for (; number; number--)
        if (!span_take_line(&rest, &named))
            return;
    named = span_trim(named);
    for (struct span line; text.at != rest.at && span_take_line(&text, &line);)
        copies += span_equal(span_trim(line), named);
    report_add_note(report, LINE_HASH_NOTE,
                    arena_printf(&report->arena, "%016" PRIx64 ":%" PRIu32,
                                 hash_bytes(named.at, span_size(named)), copies));
}
