/* Reports in JSON. docs/formats.md lists the keys. */
#pragma once

#include "lib/report/report.h"

enum {
    REPORT_JSON_VERSION = 1,
    REPORT_JSON_INPUT_MAX = 1024 * 1024 * 1024,
};

enum report_form {
    REPORT_RAW, /* what was submitted. Reading a finished report in this form undoes the rest */
    REPORT_FINISHED, /* with its id, time, signature, sources and filled placeholders */
};

/* Fills an empty report. Returns report_check(); the error names the key or the line at fault. */
int report_from_json(struct report *report, struct bytes json, enum report_form form);

/* Appends one line. */
void report_to_json(const struct report *report, enum report_form form, struct buffer *out);
