/* The few lines of a sanitizer's output that the hooks must know. */
#pragma once

#include <stdbool.h>

enum line_kind {
    LINE_OTHER,
    LINE_BLANK,
    LINE_RULE,     /* of equals signs: before a header, and at the end of TSan's report */
    LINE_PREAMBLE, /* other text that comes just before a header */
    LINE_REMARK,   /* a runtime's words, which are a finding if a stack or its death follows */
    LINE_SUMMARY,
    LINE_EXIT,  /* "ABORTING" or "Exiting" */
    LINE_FRAME, /* the first of a stack */
    /* From here on, each is the header of a finding. */
    LINE_ADDRESS_ERROR,
    LINE_DEADLY_SIGNAL,
    LINE_OTHER_ERROR,
    LINE_FAILED_CHECK,
    LINE_UNINITIALIZED,
    LINE_UNDEFINED,
    LINE_MINIMAL, /* all that UBSan's minimal runtime prints */
    LINE_LEAKS,
    LINE_THREADS,
    LINE_KIND_COUNT,
};

static inline bool line_is_header(enum line_kind kind)
{
    return kind > LINE_FRAME;
}

/* `line` has no newline and no colours. */
enum line_kind lines_classify(const char *line);
