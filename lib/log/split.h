/* Tells the reports of one process apart, line by line. */
#pragma once

#include "lib/base/span.h"

enum split_ending {
    ENDS_NOTHING,      /* no report is open */
    ENDS_WITH_RULE,    /* ThreadSanitizer's line of equals signs */
    ENDS_WITH_SUMMARY, /* leaks and undefined behaviour */
    ENDS_WITH_EXIT,    /* "ABORTING" or "Exiting", which a process that recovers does not print */
    ENDS_WITH_STACK,   /* a stack with no header: the next stack is another report */
};

/* All zero is the start of a log. */
struct splitter {
    enum split_ending ending;
};

enum split_step {
    SPLIT_OUTSIDE,
    SPLIT_FIRST,
    SPLIT_INSIDE,
    SPLIT_LAST,
    SPLIT_NEXT, /* the first line of a report, while another was open */
};

/* Takes a line without prefix, colours or line ending. */
enum split_step split_line(struct splitter *splitter, struct span line);

/* True for a line that a runtime prints just before a header. */
bool split_is_preamble(struct span line);
