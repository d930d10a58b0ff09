/* A report's text from its finished JSON alone, as an export has no text, and its modules may be on
 * another machine. */
#pragma once

#include "lib/report/report.h"

/* Appends the text. A log keeps its own lines; its stacks that have no names get the report's, in
 * AddressSanitizer's layout. */
void report_restore_text(const struct report *report, struct buffer *out);
