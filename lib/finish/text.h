/* Reports as text. */
#pragma once

#include "lib/report/report.h"

/* Appends a resolved report in the layout of its log, or else as a sanitizer would. The text has
 * neither id nor time. */
void report_to_text(const struct report *report, struct buffer *out);
