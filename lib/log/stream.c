#include "lib/log/stream.h"

#include "lib/log/dialect/dialects.h"

enum {
    LEAD_IN_MAX = 4096
};

void log_stream_deinit(struct log_stream *stream)
{
    buffer_deinit(&stream->text);
}

static bool is_in_report(const struct log_stream *stream)
{
    return stream->state >= STREAM_OPEN;
}

/* Hands over the first `size` bytes of the text, and removes them. */
static void take(struct log_stream *stream, size_t size, bool is_report)
{
    struct buffer *text = &stream->text;
    size_t released = stream->released < size ? stream->released : size;
    if (size) {
        stream->take(stream->context,
                     &(struct log_segment){span_between(text->data, text->data + size), released,
                                           is_report, stream->report.is_truncated});
        memmove(text->data, text->data + size, text->size - size);
    }
    text->size -= size;
    stream->released -= released;
    stream->line_start = 0;
    stream->state = STREAM_OUTSIDE;
    stream->report = (struct open_report){0};
}

/* Most of a runtime's warnings are no findings, and neither are the counts that it prints at exit.
 */
static bool is_remark(const struct log_line *line)
{
    return line->kind == LINE_REMARK && !span_find(line->text, " reported") &&
           !span_find(line->text, ": Matched ") &&
           (span_find(line->text, "Sanitizer: ") || span_find(line->text, "fatal error"));
}

static bool is_first_frame(const struct log_line *line)
{
    return line->kind == LINE_FRAME && !line->frame.number;
}

/* Whether the line belongs to something after the report at hand. */
static bool is_past_report(const struct log_stream *stream, const struct log_line *line)
{
    const struct open_report *report = &stream->report;
    /* A check can fail inside a report, if the bug has damaged the runtime's own data. */
    if (line->kind == LINE_HEADER)
        return stream->state == STREAM_WHOLE || !span_find(line->text, "CHECK failed");
    if (split_is_preamble(line->text))
        return report->form != FORM_THREAD;
    bool has_one_stack = report->form == FORM_UNDEFINED || report->form == FORM_STACK;
    return stream->state == STREAM_WHOLE &&
           (is_remark(line) || (is_first_frame(line) && (has_one_stack || report->is_summed_up)));
}

static void begin_report(struct log_stream *stream, const struct log_line *line)
{
    bool is_header = line->kind == LINE_HEADER;
    struct span tool = is_header ? line->header.tool : span_of("");
    bool sums_up = span_is(tool, "AddressSanitizer") || span_is(tool, "MemorySanitizer") ||
                   span_is(tool, "LeakSanitizer");
    stream->report = (struct open_report){
        .form = is_header ? line->header.form : FORM_STACK,
        .has_remark = stream->state == STREAM_AFTER_REMARK,
        .expects_summary =
            sums_up && stream->habits.has_summary && !span_find(line->text, "CHECK failed"),
        /* UBSan shows the memory at any address that it names. */
        .expects_dump = span_find(line->text, "address 0x"),
    };
    stream->state = STREAM_OPEN;
}

static void take_line_outside(struct log_stream *stream, const struct log_line *line)
{
    bool is_blank = span_is_empty(line->text), is_preamble = split_is_preamble(line->text);
    bool is_frame = is_first_frame(line) || line->kind == LINE_PLACEHOLDER;
    bool goes_on = stream->state == STREAM_OUTSIDE ? is_preamble : !is_remark(line);
    if (stream->state == STREAM_AFTER_REMARK && (line->kind == LINE_HEADER || is_preamble))
        goes_on = false;
    if (!goes_on || stream->line_start > LEAD_IN_MAX)
        take(stream, stream->line_start, false);
    bool follows_remark = stream->state == STREAM_AFTER_REMARK;
    if (line->kind == LINE_HEADER || is_frame || (follows_remark && line->kind == LINE_SUMMARY))
        begin_report(stream, line);
    else if (is_preamble || is_remark(line))
        stream->state = is_preamble ? STREAM_AFTER_PREAMBLE : STREAM_AFTER_REMARK;
    else if (!follows_remark && !is_blank)
        take(stream, stream->text.size, false);
}

/* Whether the runtime may return to the program after this line of the report. */
static bool is_whole_after(const struct log_stream *stream, bool is_blank)
{
    const struct open_report *report = &stream->report;
    if (stream->habits.is_dying || report->form == FORM_THREAD)
        return false;
    if (report->is_summed_up)
        return true;
    if (report->form != FORM_UNDEFINED)
        return is_blank && report->has_frames && !report->expects_summary;
    if (stream->habits.undefined_has_summary)
        return false;
    return stream->habits.undefined_has_stack ? is_blank && report->has_frames
                                              : !report->expects_dump;
}

static void take_line_inside(struct log_stream *stream, const struct log_line *line)
{
    struct open_report *report = &stream->report;
    bool is_blank = span_is_empty(line->text);
    report->has_frames |= line->kind == LINE_FRAME || line->kind == LINE_PLACEHOLDER ||
                          span_starts(line->text, "    ");
    report->is_summed_up |= line->kind == LINE_SUMMARY;
    if (span_find(line->text, "^") || span_find(line->text, "cannot be printed"))
        report->expects_dump = false;
    bool is_bare_stack = report->form == FORM_STACK && !report->has_remark;
    if (report->form == FORM_ONE_LINE || (is_bare_stack && is_blank) ||
        (line->kind != LINE_HEADER && split_is_last_line(report->form, line, line->text)))
        take(stream, stream->text.size, true);
    else
        stream->state = is_whole_after(stream, is_blank) ? STREAM_WHOLE : STREAM_OPEN;
}

static void take_line(struct log_stream *stream)
{
    /* The line is read from a copy, since taking a segment moves the text. */
    AUTO_BUFFER struct buffer copy = {0}, scratch = {0};
    buffer_add(&copy, stream->text.data + stream->line_start,
               stream->text.size - stream->line_start);
    struct log_line line;
    stream->reader.only = &sanitizer_dialect;
    log_read_line(&stream->reader,
                  span_without_line_ending(span_without_colours(buffer_span(&copy), &scratch)),
                  &line);
    if (is_in_report(stream) && is_past_report(stream, &line))
        take(stream, stream->line_start, true);
    if (!is_in_report(stream))
        take_line_outside(stream, &line);
    if (is_in_report(stream))
        take_line_inside(stream, &line);
    stream->line_start = stream->text.size;
}

bool log_stream_add(struct log_stream *stream, struct bytes text)
{
    struct span rest = span_over(text);
    for (struct span piece; span_take_line(&rest, &piece);) {
        if (stream->text.size + span_size(piece) > LOG_STREAM_REPORT_MAX) {
            stream->report.is_truncated = true;
            log_stream_end(stream, false);
        }
        buffer_add_span(&stream->text, piece);
        if (stream->text.failed)
            return false;
        if (span_ends(piece, "\n"))
            take_line(stream);
    }
    /* LSan prints a blank line in one piece with its rule. Any other leads up to nothing. */
    if (stream->state == STREAM_OUTSIDE)
        take(stream, stream->line_start, false);
    return true;
}

struct span log_stream_release(struct log_stream *stream)
{
    struct span text = buffer_span(&stream->text);
    text.at += stream->released;
    stream->released = stream->text.size;
    return text;
}

void log_stream_end(struct log_stream *stream, bool has_died)
{
    take(stream, stream->text.size,
         is_in_report(stream) || (has_died && stream->state == STREAM_AFTER_REMARK));
}

void log_stream_end_whole(struct log_stream *stream)
{
    if (stream->state == STREAM_WHOLE)
        take(stream, stream->line_start, true);
}
