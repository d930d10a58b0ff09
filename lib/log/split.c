/* Where one report ends in the output of a process. */
#include "lib/log/split.h"
#include "lib/log/dialect/sanitizer_kind.h"
#include "lib/log/report_log.h"

static bool is_rule(struct span line)
{
    return span_starts(line, "==================") && span_ends(line, "==");
}

bool split_is_preamble(struct span line)
{
    return is_rule(line) || span_ends(line, "Sanitizer:DEADLYSIGNAL") ||
           span_starts(line, "Uninitialized bytes in ");
}

static enum split_ending ending_of(const struct header_line *header)
{
    if (header->form == HEADER_THREAD)
        return ENDS_WITH_RULE;
    bool short_form = header->form == HEADER_UNDEFINED || span_is(header->tool, "libFuzzer") ||
                      span_is(kind_of(header), "memory leak");
    return short_form ? ENDS_WITH_SUMMARY : ENDS_WITH_EXIT;
}

static bool is_last_line(const struct splitter *splitter, struct span line)
{
    struct summary_line summary;
    switch (splitter->ending) {
    case ENDS_WITH_RULE:
        return is_rule(line);
    case ENDS_WITH_SUMMARY:
        return line_read_summary(line, &summary);
    default:
        return span_ends(line, "==ABORTING") || span_is(line, "Exiting");
    }
}

enum split_step split_line(struct splitter *splitter, struct span line)
{
    struct frame_line frame;
    struct header_line header;
    struct placeholder placeholder;
    bool was_inside = splitter->ending != ENDS_NOTHING;
    bool is_frame = line_read_frame(line, &frame);
    if (!is_frame && line_read_header(line, &header)) {
        splitter->ending = ending_of(&header);
        return was_inside ? SPLIT_NEXT : SPLIT_FIRST;
    }
    if (!was_inside) {
        if (!is_frame && !line_find_placeholder(line, &placeholder))
            return SPLIT_OUTSIDE;
        splitter->ending = ENDS_WITH_STACK;
        return SPLIT_FIRST;
    }
    if (is_frame)
        return splitter->ending == ENDS_WITH_STACK && !frame.number ? SPLIT_NEXT : SPLIT_INSIDE;
    if (!is_last_line(splitter, line))
        return SPLIT_INSIDE;
    splitter->ending = ENDS_NOTHING;
    return SPLIT_LAST;
}

/* The step at which the first report stops, or the last one if it does not. `end` gets the
 * report's end. */
static enum split_step find_end(struct span log, bool stop_at_start, const char **end)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct splitter splitter = {0};
    enum split_step step = SPLIT_OUTSIDE;
    *end = log.at;
    for (struct span line; span_take_line(&log, &line);) {
        if (!stop_at_start && !span_ends(line, "\n"))
            break;
        struct span plain = span_without_line_ending(span_without_colours(line, &scratch));
        step = split_line(&splitter, plain);
        if (step == SPLIT_NEXT || (step == SPLIT_FIRST && stop_at_start))
            break;
        if (step == SPLIT_FIRST || step == SPLIT_LAST || !split_is_preamble(plain))
            *end = line.end;
        if (step == SPLIT_LAST)
            break;
    }
    return step;
}

size_t sanitizer_first_report(struct bytes log, bool at_end)
{
    struct span text = span_over(log);
    const char *end;
    enum split_step step = find_end(text, false, &end);
    if (step != SPLIT_NEXT && step != SPLIT_LAST)
        return at_end ? log.size : 0;
    return (size_t)(end - text.at);
}

bool sanitizer_is_unfinished(struct bytes log)
{
    AUTO_BUFFER struct buffer scratch = {0};
    struct frame_line frame;
    struct header_line header;
    struct summary_line summary;
    bool awaits_summary = false, awaits_more = false;
    for (struct span rest = span_over(log), line; span_take_line(&rest, &line);) {
        line = span_without_colours(line, &scratch);
        if (span_is_empty(line))
            continue;
        struct span plain = span_without_line_ending(line);
        awaits_more =
            plain.end == line.end || split_is_preamble(plain) || line_read_frame(plain, &frame);
        if (line_read_header(plain, &header))
            awaits_summary = header.form != HEADER_UNDEFINED;
        else if (line_read_summary(plain, &summary))
            awaits_summary = false;
    }
    return awaits_summary || awaits_more;
}

bool sanitizer_is_report(struct bytes log)
{
    const char *end;
    return find_end(span_over(log), true, &end) == SPLIT_FIRST;
}
