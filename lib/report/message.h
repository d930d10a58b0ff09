/* Reports to and from wire messages. */
#pragma once

#include "lib/report/report.h"

/* Adds the records of a SUBMIT or LOOKUP message, or of any run of such records, to `report`.
 * Descriptors that the records assign to modules move there, leaving -1 in `fds`. Returns
 * report_check(). */
int report_from_records(struct report *report, struct bytes records, int *fds, size_t fd_count);

/* What to tell the client of a report that is not valid. */
enum wire_result report_refusal(const struct report *report);

/* Appends the raw report as a SUBMIT message, and lists in `fds` the descriptors to pass with it,
 * which stay the report's. Returns how many those are, or report_check(). */
int report_to_message(struct report *report, struct buffer *message, int fds[WIRE_DESCRIPTORS_MAX]);
