#include "lib/filter/unfold.h"

#include "lib/log/dialect/dialects.h"
#include "lib/log/dialect/reader.h"

#define SYSLOG_NEWLINE "#012"

enum {
    PREFIX_MAX = 1024 /* each line repeats it */
};

/* Undoes the escapes for a tab, a carriage return and the start of a colour. */
static void add_unescaped(struct buffer *out, struct span text)
{
    while (!span_is_empty(text)) {
        struct span plain = span_before(text, "#0");
        buffer_add_span(out, plain);
        text.at = plain.end;
        const char *end = text.at + (span_starts(text, "#033[") ? strlen("#033[") : 0);
        while (end != text.at && end != text.end && (is_digit(*end) || *end == ';'))
            end++;
        if (end != text.end && *end == 'm' && span_skip(&text, "#033"))
            buffer_add_char(out, '\033');
        else if (span_skip(&text, "#011"))
            buffer_add_char(out, '\t');
        else if (!span_skip(&text, "#015") && span_skip(&text, "#"))
            buffer_add_char(out, '#');
    }
}

static bool has_frames(struct span message)
{
    AUTO_BUFFER struct buffer text = {0}, plain = {0};
    struct log_reader reader = {0};
    for (struct span part; span_take_part(&message, SYSLOG_NEWLINE, &part);) {
        struct log_line line;
        buffer_clear(&text);
        add_unescaped(&text, part);
        log_read_line(&reader, span_without_colours(buffer_span(&text), &plain), &line);
        if (line.kind == LINE_FRAME || span_find(part, "{{{") ||
            (line.kind == LINE_HEADER && !span_is_empty(line.header.frames_in_line)))
            return true;
    }
    return false;
}

/* Up to syslog's tag, as in "Jan  2 03:04:05 host app[77]: ". */
static struct span find_syslog_prefix(struct span message)
{
    struct span first = span_before(message, SYSLOG_NEWLINE);
    struct log_line line = log_line_of(first);
    if (line.kind != LINE_TEXT)
        first.end = line.start;
    struct span prefix = {first.at, first.at};
    if (span_skip_past(&first, ": ") && first.at - prefix.at <= PREFIX_MAX)
        prefix.end = first.at;
    return prefix;
}

static void unfold_message(struct editor *editor)
{
    struct span message = editor->text, prefix = find_syslog_prefix(message);
    message.at = prefix.end;
    for (struct span part; span_take_part(&message, SYSLOG_NEWLINE, &part);) {
        buffer_add_span(editor->out, prefix);
        add_unescaped(editor->out, part);
        buffer_add_text(editor->out, editor_line_ending(editor));
    }
}

static void add_part(const struct editor *editor, struct span prefix, struct span part)
{
    buffer_add_span(editor->out, prefix);
    buffer_add_text(editor->out, "  ");
    buffer_add_span(editor->out, part);
    buffer_add_text(editor->out, editor_line_ending(editor));
}

/* As Seastar does where it has the room. What follows the frames gets a last line. */
static void unfold_frames(const struct log_line *line, struct span prefix, struct editor *editor)
{
    struct span frames = line->header.frames_in_line;
    struct span tail = span_trim(span_between(frames.end, line->text.end));
    editor_cut(editor, span_between(frames.at, line->text.end));
    editor_finish_line(editor);
    for (struct span frame; seastar_take_frame(&frames, &frame);)
        add_part(editor, prefix, frame);
    if (!span_is_empty(tail))
        add_part(editor, prefix, tail);
}

bool unfold(const struct log_line *line, struct editor *editor)
{
    /* A tombstone can number a frame like that. */
    const char *escape =
        span_find_char(line->text, '#') ? span_find(line->text, SYSLOG_NEWLINE) : NULL;
    bool is_number = escape && span_starts(span_between(escape, line->text.end), "#012 pc ");
    if (escape && !is_number && has_frames(line->text)) {
        unfold_message(editor);
        return true;
    }
    if (line->kind != LINE_HEADER || span_is_empty(line->header.frames_in_line) ||
        line->start - line->text.at > PREFIX_MAX)
        return false;
    unfold_frames(line, span_between(line->text.at, line->start), editor);
    return true;
}
