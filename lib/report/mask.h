/* Takes the secrets out of a report, in each of its forms. */
#pragma once

#include "lib/report/report.h"

/* Masks the arguments, the variables, the test's name, and the texts that the producer wrote. It
 * must come before the log is read. */
void report_mask(struct report *report);

/* Overwrites the same in a whole SUBMIT message, which keeps its size. Its memory must be
 * writable. */
void report_mask_message(struct bytes message);

/* Masks the same in a report's JSON, and spells its time as symd does. Every other byte stays, so
 * keys that a later version wrote are kept. */
void report_mask_json(struct buffer *json);
