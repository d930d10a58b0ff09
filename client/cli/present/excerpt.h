/* The lines of a source file around a frame. */
#pragma once

#include "lib/report/report.h"

enum {
    EXCERPT_CONTEXT_MAX = 1000
};

struct excerpt_style {
    unsigned context; /* lines before and after */
    bool colour;
};

/* Appends them, escaped, read with this process's rights. Appends nothing if the file is not a
 * readable regular one, or has no such line. */
void excerpt_add(struct buffer *out, const struct report *report, const struct source_frame *source,
                 struct excerpt_style style);

/* For the signature of a UBSan report with no stack, before it is parsed: notes a hash of the
 * source line that it names, and which of the file's equal lines that is, if it can be read. */
void excerpt_note_line(struct report *report);
