#include "lib/log/stream.h"

#include "lib/log/dialect/dialects.h"

enum {
    LEAD_IN_MAX = 4096,
    /* A report that has no last line is over after this many that are not plainly its own. */
    UNCERTAIN_LINES_MAX = 1000,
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

/* Takes the report at hand, and then the rest of the first `size` bytes as other text. */
static void take_report(struct log_stream *stream, size_t size)
{
    size_t own_size = stream->habits.is_log ? stream->report.certain_size : size;
    take(stream, own_size, true);
    take(stream, size - own_size, false);
}

static bool is_rule(struct span own)
{
    return span_starts(own, "==================") && span_ends(own, "==");
}

/* A sanitizer prints such a line just before a header. */
static bool is_preamble(struct span own)
{
    return is_rule(own) || span_ends(own, "Sanitizer:DEADLYSIGNAL") ||
           span_starts(own, "Uninitialized bytes in ");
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

/* The form of the report that the line starts if none is open, or FORM_NONE. */
static enum log_form form_started_by(const struct log_stream *stream, const struct log_line *line)
{
    if (line->kind == LINE_HEADER)
        return line_is_sanitizers(line) || line->header.form == FORM_ONE_LINE ? line->header.form
                                                                              : FORM_TRACE;
    if (line->kind == LINE_FRAME && !line_is_sanitizers(line))
        return FORM_TRACE;
    if (line->kind == LINE_FRAME)
        return is_first_frame(line) || stream->habits.is_log ? FORM_STACK : FORM_NONE;
    return line->kind == LINE_PLACEHOLDER ? FORM_STACK : FORM_NONE;
}

static bool is_bare_stack(const struct open_report *report)
{
    return report->form == FORM_STACK && !report->has_remark;
}

/* Whether the line belongs to something after the report at hand. */
static bool is_past_report(const struct log_stream *stream, const struct log_line *line,
                           struct span own)
{
    const struct open_report *report = &stream->report;
    enum log_form started = form_started_by(stream, line);
    if (is_preamble(own))
        return report->form != FORM_THREAD;
    if (started == FORM_TRACE)
        return report->form != FORM_TRACE || !log_trace_goes_on(&report->trace, line);
    if (report->form == FORM_TRACE)
        return started != FORM_NONE;
    /* A check can fail inside a report, if the bug has damaged the runtime's own data. */
    if (line->kind == LINE_HEADER)
        return stream->state == STREAM_WHOLE || stream->habits.is_log ||
               !span_find(own, "CHECK failed");
    if (stream->state != STREAM_WHOLE)
        return is_first_frame(line) && is_bare_stack(report);
    bool has_one_stack = report->form == FORM_UNDEFINED || report->form == FORM_STACK;
    return is_remark(line) || (is_first_frame(line) && (has_one_stack || report->is_summed_up));
}

static void begin_report(struct log_stream *stream, const struct log_line *line, enum log_form form)
{
    struct span tool = line->kind == LINE_HEADER ? line->header.tool : span_of("");
    bool sums_up = span_is(tool, "AddressSanitizer") || span_is(tool, "MemorySanitizer") ||
                   span_is(tool, "LeakSanitizer");
    stream->report = (struct open_report){
        .form = form,
        .has_remark = stream->state == STREAM_AFTER_REMARK,
        .expects_summary =
            sums_up && stream->habits.has_summary && !span_find(line->text, "CHECK failed"),
        /* UBSan shows the memory at any address that it names. */
        .expects_dump = span_find(line->text, "address 0x"),
    };
    stream->state = STREAM_OPEN;
}

static void take_line_outside(struct log_stream *stream, const struct log_line *line,
                              struct span own)
{
    enum log_form started = form_started_by(stream, line);
    bool leads_in = is_preamble(own);
    bool goes_on = stream->state == STREAM_OUTSIDE ? leads_in : !is_remark(line);
    if (stream->state == STREAM_AFTER_REMARK && (leads_in || (started && started != FORM_STACK)))
        goes_on = false;
    if (!goes_on || stream->line_start > LEAD_IN_MAX)
        take(stream, stream->line_start, false);
    bool follows_remark = stream->state == STREAM_AFTER_REMARK;
    if (started)
        begin_report(stream, line, started);
    else if (follows_remark && line->kind == LINE_SUMMARY)
        begin_report(stream, line, FORM_STACK);
    else if (leads_in || is_remark(line))
        stream->state = leads_in ? STREAM_AFTER_PREAMBLE : STREAM_AFTER_REMARK;
    else if (!follows_remark && !span_is_empty(own))
        take(stream, stream->text.size, false);
}

/* Whether the report surely ends with this line. */
static bool is_last_line(const struct log_stream *stream, const struct log_line *line,
                         struct span own)
{
    enum log_form form = stream->report.form;
    if (form == FORM_ONE_LINE)
        return true;
    if (form == FORM_TRACE || line->kind == LINE_HEADER || line->kind == LINE_FRAME)
        return false;
    if (form == FORM_SHORT || form == FORM_UNDEFINED)
        return line->kind == LINE_SUMMARY;
    if (form == FORM_THREAD)
        return is_rule(own);
    /* In a log, the stack may be the end of a report, with its SUMMARY still to come. */
    if (span_is_empty(own))
        return is_bare_stack(&stream->report) && !stream->habits.is_log;
    return span_ends(own, "==ABORTING") || span_is(own, "Exiting");
}

/* Whether the runtime may return to the program after this line of the report. */
static bool is_whole_after(const struct log_stream *stream, bool is_blank)
{
    const struct open_report *report = &stream->report;
    if (stream->habits.is_dying || report->form == FORM_THREAD)
        return false;
    if (report->is_summed_up || stream->habits.is_log)
        return report->is_summed_up;
    if (report->form != FORM_UNDEFINED)
        return is_blank && report->has_frames && !report->expects_summary;
    if (stream->habits.undefined_has_summary)
        return false;
    return stream->habits.undefined_has_stack ? is_blank && report->has_frames
                                              : !report->expects_dump;
}

static bool is_plainly_own(const struct open_report *report, const struct log_line *line,
                           struct span own)
{
    if (!report->certain_size || line->kind == LINE_FRAME || line->kind == LINE_SUMMARY)
        return true;
    /* The shadow bytes and their legend, or UBSan's notes. */
    return report->form != FORM_TRACE && !report->uncertain_lines &&
           (span_starts(own, " ") || span_starts(own, "=>") || span_starts(own, "Shadow ") ||
            span_find(own, ": note: "));
}

static void take_line_inside(struct log_stream *stream, const struct log_line *line,
                             struct span own)
{
    struct open_report *report = &stream->report;
    report->has_frames |=
        line->kind == LINE_FRAME || line->kind == LINE_PLACEHOLDER || span_starts(own, "    ");
    report->is_summed_up |= line->kind == LINE_SUMMARY;
    if (span_find(own, "^") || span_find(own, "cannot be printed"))
        report->expects_dump = false;
    log_trace_add(&report->trace, line);
    if (stream->join)
        stream->join(stream->context, line);

    bool is_last = is_last_line(stream, line, own);
    if (is_last || !stream->habits.is_log || is_plainly_own(report, line, own)) {
        report->certain_size = stream->text.size;
        report->uncertain_lines = 0;
    } else {
        report->uncertain_lines++;
    }
    if (is_last || report->uncertain_lines == UNCERTAIN_LINES_MAX)
        take_report(stream, stream->text.size);
    else
        stream->state = is_whole_after(stream, span_is_empty(own)) ? STREAM_WHOLE : STREAM_OPEN;
}

/* The line is the end of the text, unless it was not kept. */
static void take_line(struct log_stream *stream, const struct log_line *line, struct span own)
{
    bool is_kept = stream->line_start < stream->text.size;
    if (is_in_report(stream) && is_past_report(stream, line, own))
        take_report(stream, stream->line_start);
    if (!is_in_report(stream))
        take_line_outside(stream, line, own);
    if (is_in_report(stream)) {
        stream->report.is_truncated |= !is_kept;
        take_line_inside(stream, line, own);
    }
    stream->line_start = stream->text.size;
}

void log_stream_add_line(struct log_stream *stream, const struct log_line *line, struct span own,
                         bool is_kept)
{
    if (is_kept) {
        buffer_add_span(&stream->text, own);
        buffer_add_char(&stream->text, '\n');
    }
    take_line(stream, line, own);
}

static void read_last_line(struct log_stream *stream)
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
    take_line(stream, &line, line.text);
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
            read_last_line(stream);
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
    if (is_in_report(stream))
        take_report(stream, stream->text.size);
    else
        take(stream, stream->text.size, has_died && stream->state == STREAM_AFTER_REMARK);
}

void log_stream_end_whole(struct log_stream *stream)
{
    if (stream->state == STREAM_WHOLE)
        take_report(stream, stream->line_start);
}
