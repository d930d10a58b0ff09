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

/* The length of the first report in `log`, the output of one sanitized process, with whatever
 * precedes it. Returns 0 if that report may not be whole yet. With `at_end`, when no more will come
 * for now, it is 0 only for an empty log. */
size_t split_first_report(struct bytes log, bool at_end);

/* False for text that holds no finding and no stack, such as a runtime's warnings and statistics.
 */
bool split_has_report(struct bytes log);
