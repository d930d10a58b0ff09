/* Sanitizer reports: from their text to the model, and back to text with names in it. */
#pragma once

#include "lib/report/report.h"

/* Sets the title, kind and tool, and adds the stacks, locations and threads, from `report->log`.
 * Frames may be placeholders, raw or symbolized. They are found in the report's modules by address
 * or by name; a module that only the log names is added. Text that is not understood is no error.
 * Returns report_check(). */
int sanitizer_parse(struct report *report);

/* libFuzzer prints its own findings itself, and only their stacks through the runtime. This gives
 * such a stack its tool, kind and title, once the report is resolved. */
void sanitizer_name_stack(struct report *report);

/* Appends the resolved report as the sanitizer would have printed it had it known the names:
 * escaped, without colours, and with no placeholder left. */
void sanitizer_render(const struct report *report, struct buffer *out);

/* The length of the first report in `log`, the output of one process, with whatever precedes it.
 * Returns 0 if that report may not be whole yet. With `at_end`, when no more will come for now, it
 * is 0 only for an empty log. */
size_t sanitizer_first_report(struct bytes log, bool at_end);

/* True if the text shows that more of its last report is to come. */
bool sanitizer_is_unfinished(struct bytes log);

/* False for text that holds no finding and no stack, such as a runtime's warnings and statistics.
 */
bool sanitizer_is_report(struct bytes log);
