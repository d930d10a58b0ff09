#include "lib/log/trace.h"

enum {
    /* Other threads can print between the frames of a trace. */
    LINES_BETWEEN_FRAMES_MAX = 8
};

/* Without a header, the next trace shows by a line in between, by the end of a thread's stack, or
 * by the first frame coming round again. The lines of inlined calls share an address. */
bool log_trace_goes_on(const struct log_trace *trace, const struct log_line *line)
{
    if (trace->dialect != line->dialect)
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

void log_trace_add(struct log_trace *trace, const struct log_line *line)
{
    if (!trace->dialect) {
        trace->dialect = line->dialect;
        trace->has_header = line->kind == LINE_HEADER;
    }
    if (line->kind != LINE_FRAME) {
        trace->lines_since_frame++;
        return;
    }
    uint64_t address = line->place.address;
    if (!trace->frames)
        trace->first_address = address;
    if (address != trace->last_address)
        trace->frames_to_end = line->frame.frames_to_end ?: trace->frames_to_end == 2;
    trace->frames += !line->frame.is_fault;
    trace->last_address = address;
    trace->lines_since_frame = 0;
}
