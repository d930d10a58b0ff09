#include "lib/log/split.h"

#include "lib/log/dialect/dialects.h"

enum {
    /* Other threads can print between the frames of a trace. */
    LINES_BETWEEN_FRAMES_MAX = 8
};

static bool is_rule(struct span own)
{
    return span_starts(own, "==================") && span_ends(own, "==");
}

bool split_is_preamble(struct span own)
{
    return is_rule(own) || span_ends(own, "Sanitizer:DEADLYSIGNAL") ||
           span_starts(own, "Uninitialized bytes in ");
}

bool split_is_last_line(enum log_form form, const struct log_line *line, struct span own)
{
    if (form == FORM_SHORT || form == FORM_UNDEFINED)
        return line->kind == LINE_SUMMARY;
    return form == FORM_THREAD ? is_rule(own)
                               : span_ends(own, "==ABORTING") || span_is(own, "Exiting");
}

/* Without a header, the next trace shows by a line in between, by the end of a thread's stack, or
 * by the first frame coming round again. The lines of inlined calls share an address. */
static bool continues_trace(const struct splitter *trace, const struct log_line *line)
{
    if (trace->form != FORM_TRACE || trace->dialect != line->dialect)
        return false;
    if (line->kind == LINE_HEADER)
        return !trace->frames && !(line->header.precedes_fault && trace->last_address);
    if (!trace->frames)
        return true;
    if (line->frame.is_numbered)
        return line->frame.number || trace->has_header;
    if (trace->lines_since_frame > (trace->has_header ? LINES_BETWEEN_FRAMES_MAX : 0))
        return false;
    uint64_t address = line->place.address;
    return trace->has_header || address == trace->last_address ||
           (trace->frames_to_end != 1 && address != trace->first_address);
}

static void count_frame(struct splitter *trace, const struct log_line *line)
{
    uint64_t address = line->place.address;
    if (!trace->frames)
        trace->first_address = address;
    if (address != trace->last_address)
        trace->frames_to_end = line->frame.frames_to_end ?: trace->frames_to_end == 2;
    trace->frames += !line->frame.is_fault;
    trace->last_address = address;
    trace->lines_since_frame = 0;
}

/* The form of the report that the line starts, if it does. */
static enum log_form form_started_by(const struct splitter *splitter, const struct log_line *line)
{
    bool is_header = line->kind == LINE_HEADER;
    if (!is_header && line->kind != LINE_FRAME && line->kind != LINE_PLACEHOLDER)
        return FORM_NONE;
    if (!line_is_sanitizers(line) && !(is_header && line->header.form == FORM_ONE_LINE))
        return continues_trace(splitter, line) ? FORM_NONE : FORM_TRACE;
    if (is_header)
        return line->header.form;
    bool is_first_frame = line->kind == LINE_FRAME && !line->frame.number;
    return !splitter->form || splitter->form == FORM_TRACE ||
                   (splitter->form == FORM_STACK && is_first_frame)
               ? FORM_STACK
               : FORM_NONE;
}

enum split_step split_line(struct splitter *splitter, const struct log_line *line, struct span own)
{
    enum log_form open = splitter->form, started = form_started_by(splitter, line);
    if (started)
        *splitter = (struct splitter){.form = started == FORM_ONE_LINE ? FORM_NONE : started,
                                      .dialect = line->dialect,
                                      .has_header = line->kind == LINE_HEADER};
    if (line->kind == LINE_FRAME)
        count_frame(splitter, line);
    else
        splitter->lines_since_frame++;
    if (started)
        return open ? SPLIT_NEXT : SPLIT_FIRST;
    if (!open)
        return SPLIT_OUTSIDE;
    if (open == FORM_TRACE || line->kind == LINE_FRAME || !split_is_last_line(open, line, own))
        return SPLIT_INSIDE;
    splitter->form = FORM_NONE;
    return SPLIT_LAST;
}
