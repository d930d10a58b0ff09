/* Reads the lines of a log, in order, by the table of dialects. */
#pragma once

#include "lib/log/dialect/line.h"

/* All zero is the start of a log. */
struct log_reader {
    const struct dialect *only; /* if set, no other is tried */
    /* Of the latest trace, until some lines have passed that were not its own. */
    const struct dialect *recent;
    unsigned other_lines, frames;
    uint64_t fault_address;
    bool follows_signal;
};

/* `text` has no colours and no line ending. */
void log_read_line(struct log_reader *reader, struct span text, struct log_line *line);

/* The same for a line that is taken alone. */
struct log_line log_line_of(struct span text);
