#include "lib/finish/restore.h"

#include "lib/base/escape.h"
#include "lib/base/span.h"
#include "lib/finish/text.h"
#include "proto/places.h"

/* Reads "    #N " from the start of the line. */
static bool take_frame_number(struct span *line, uint64_t *number)
{
    *line = span_trim(*line);
    return span_skip(line, "#") && span_take_decimal(line, number) && span_skip(line, " ");
}

static bool is_unnamed(struct span frame)
{
    uint64_t address;
    return span_find(frame, PLACEHOLDER_CODE) || span_starts(frame, "<null> ") ||
           (span_take_hex(&frame, &address) && span_starts(frame, "  ("));
}

static const struct source_frame *find_source(const struct report *report, uint64_t address)
{
    for (size_t i = 0; i < report->stack_count; i++)
        for (size_t j = 0; j < report->stacks[i].frame_count; j++)
            if (report->stacks[i].frames[j].pc == address &&
                report->stacks[i].frames[j].source_count)
                return report->stacks[i].frames[j].source;
    return NULL;
}

/* A SUMMARY ends with "(MODULE+0xOFFSET) in PLACEHOLDER". False for one that does not. */
static bool add_summary(const struct report *report, struct span line, struct buffer *out)
{
    struct span rest = line, start = span_before(line, " (");
    uint64_t address;
    const struct source_frame *source =
        span_skip_past(&rest, PLACEHOLDER_CODE) && span_take_hex_digits(&rest, &address)
            ? find_source(report, address)
            : NULL;
    if (!source || !source->function || start.end == line.end)
        return false;
    escape_bytes(out, ESCAPE_LINES, start.at, span_size(start));
    buffer_add_char(out, ' ');
    if (source->file) {
        report_add_source_position(out, source);
        buffer_add_char(out, ' ');
    }
    buffer_add_text(out, "in ");
    escape_text(out, ESCAPE_LINE, source->function);
    return true;
}

/* What is left of a placeholder is its address. */
static void add_without_placeholders(struct span line, struct buffer *out)
{
    for (const char *found;
         (found = span_find(line, PLACEHOLDER_CODE) ?: span_find(line, PLACEHOLDER_DATA));
         line.at = found + strlen(PLACEHOLDER_CODE) - strlen("0x"))
        escape_bytes(out, ESCAPE_LINES, line.at, (size_t)(found - line.at));
    escape_bytes(out, ESCAPE_LINES, line.at, span_size(line));
}

void report_restore_text(const struct report *report, struct buffer *out)
{
    if (!report->log.size) {
        report_to_text(report, out);
        return;
    }
    AUTO_BUFFER struct buffer scratch = {0};
    size_t stacks_seen = 0;
    bool is_replaced = false, has_summary = false;
    for (struct span rest = span_over(report->log), line; span_take_line(&rest, &line);) {
        struct span frame = line = span_without_line_ending(span_without_colours(line, &scratch));
        uint64_t number;
        if (!take_frame_number(&frame, &number)) {
            is_replaced = false;
        } else if (number == 0 && stacks_seen < report->stack_count) {
            if ((is_replaced = is_unnamed(frame)))
                report_add_frames(out, report, &report->stacks[stacks_seen]);
            stacks_seen++;
        }
        if (is_replaced)
            continue;
        bool is_summary = !has_summary && span_starts(line, "SUMMARY: ");
        has_summary |= is_summary;
        if (!is_summary || !add_summary(report, line, out))
            add_without_placeholders(line, out);
        buffer_add_char(out, '\n');
    }
    /* Other kinds of log have other frames. */
    for (; stacks_seen < report->stack_count; stacks_seen++) {
        buffer_add_char(out, '\n');
        report_add_frames(out, report, &report->stacks[stacks_seen]);
    }
}
