/* A report that came as text: from its log to the model, and back to text with names in it. */
#pragma once

#include "lib/report/report.h"

/* Sets the title, kind and tool, and adds the stacks, locations and threads, from `report->log`, in
 * any one dialect. Frames may be placeholders, raw or symbolized. They are found in the report's
 * modules by address or by name; a module that only the log names is added. Text that is not
 * understood is no error. Returns report_check(). */
int report_read_log(struct report *report);

/* libFuzzer prints its own findings itself, and only their stacks through the runtime. This gives
 * such a stack its tool, kind and title, once the report is resolved. */
void report_name_fuzzer_stack(struct report *report);

/* Appends the log of a report that was read and resolved, as its producer would have printed it
 * with the names: escaped, without colours, and with no placeholder left. */
void report_render_log(const struct report *report, struct buffer *out);

/* The same for a report that was loaded from its finished JSON, as from an export, and whose
 * modules may be on another machine. The names are spelled as the JSON has them. */
void report_restore_log(const struct report *finished, struct buffer *out);
