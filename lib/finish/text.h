/* Reports as text. */
#pragma once

#include "lib/report/report.h"

/* Appends a resolved report in the manner of a sanitizer. The text has neither id nor time. */
void report_to_text(const struct report *report, struct buffer *out);

/* Appends "file:line:column", with as much of it as is known. */
void report_add_source_position(struct buffer *out, const struct source_frame *source);

/* Appends a line for each of the stack's frames and inlined calls. */
void report_add_frames(struct buffer *out, const struct report *report,
                       const struct report_stack *stack);
