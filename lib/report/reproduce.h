/* From a report back to what caused it: its test, and the command that runs that again. */
#pragma once

#include "lib/report/report.h"

enum {
    REPORT_TEST_MAX = 1023 /* bytes of a name that is made from a command line */
};

/* Sets `test` in a resolved report that has none. docs/triage.md has the rules. */
void report_name_test(struct report *report);

/* Makes the command of a report that has an input run on another. The text is not copied. */
void report_replace_input(struct report *report, const char *input);

/* Appends one line for a shell, with no end of line, that goes to the process's folder and runs it
 * again. Appends nothing if the report has no command line. */
void report_add_command(const struct report *report, struct buffer *out);

/* Appends one word of such a line, in quotes if a shell needs them. */
void report_add_quoted(struct buffer *out, const char *word);
