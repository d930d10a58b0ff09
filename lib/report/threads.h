/* What follows from a report that has all threads of a process: who waits for whom, and which
 * stacks are the same. */
#pragma once

#include "lib/report/report.h"

/* Sets the fields of stacks and threads that are marked as its own. The report must have all its
 * stacks, threads and locations. A second call does nothing. */
void report_link_threads(struct report *report);

/* Whether it has a deadlock, and the process did not fail in some other way of its own. */
bool report_is_about_deadlock(const struct report *report);

/* Whether it is of a fatal signal. Only its first stack then says where the bug is. */
bool report_is_of_signal(const struct report *report);
