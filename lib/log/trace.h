/* A trace is a stack in any dialect but the sanitizers'. No line marks its end, so stream.c asks
 * here whether each further frame or header still belongs to it. */
#pragma once

#include "lib/log/dialect/line.h"

/* All zero is a trace that has no line yet. */
struct log_trace {
    const struct dialect *dialect;
    bool has_header;
    unsigned frames, frames_to_end, lines_since_frame;
    uint64_t first_address, last_address;
};

/* `line` is a frame or a header. */
bool log_trace_goes_on(const struct log_trace *trace, const struct log_line *line);

/* Takes each line from the trace's first on, also those of other output. */
void log_trace_add(struct log_trace *trace, const struct log_line *line);
