/* Tells the reports of one process apart, line by line. */
#pragma once

#include "lib/log/dialect/line.h"

/* All zero is the start of a log. */
struct splitter {
    enum log_form form; /* of the open report */
    /* For a trace. */
    const struct dialect *dialect;
    bool has_header;
    unsigned frames, frames_to_end, lines_since_frame;
    uint64_t first_address, last_address;
};

enum split_step {
    SPLIT_OUTSIDE,
    SPLIT_FIRST,
    SPLIT_INSIDE,
    SPLIT_LAST,
    SPLIT_NEXT, /* the first line of a report, while another was open */
};

/* `own` is the line's text without its prefix. If the line is all of a report, the step is a first
 * one, and no report is open afterwards. */
enum split_step split_line(struct splitter *splitter, const struct log_line *line, struct span own);

/* True for a line that a sanitizer prints just before a header. */
bool split_is_preamble(struct span own);

/* Whether a sanitizer's report of this form surely ends with the line. */
bool split_is_last_line(enum log_form form, const struct log_line *line, struct span own);
