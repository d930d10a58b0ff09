/* The few lines of a sanitizer's output that the hooks must know. */
#pragma once

#include "proto/cursor.h"

enum line_kind {
    LINE_OTHER,
    LINE_ERROR,         /* the header of an ASan error, or of a fatal signal */
    LINE_UNINITIALIZED, /* MSan's header */
    LINE_UNDEFINED,     /* UBSan's header */
    LINE_LEAKS,         /* LSan's header */
    LINE_THREADS,       /* TSan's header */
    LINE_FIRST_FRAME,
    LINE_SUMMARY,
    LINE_BLANK,
};

/* `line` has no newline. */
enum line_kind lines_classify(struct bytes line);

/* The last line of a log that opens or closes a report. A UBSan report counts as closed by its
 * stack. All zero is the start of a log. */
struct landmark {
    enum line_kind kind; /* LINE_OTHER if there is none */
    uint64_t end;        /* of the lines that were read */
};

/* Reads on to `size`. */
void lines_follow(int log, uint64_t size, struct landmark *last);
