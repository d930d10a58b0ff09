/* Finishing a stored report again, with the debug info that is here now. */
#pragma once

#include "lib/cache/builds.h"
#include "lib/report/report.h"

/* Looks up the frames of `stored`, which was read in its finished form. If any gains a name or a
 * line, it fills the empty `report`, writes that to the empty buffers and returns 1. Otherwise it
 * returns 0 or an error.
 *
 * The new report has every name that the stored one has, and points into it. `stored` is fit for
 * nothing else after a result that is not 0. */
int report_finish_again(struct report *stored, struct builds *builds, struct report *report,
                        struct buffer *text, struct buffer *json);

/* Of two finished copies of a report: whether the first has all names of the other, and more. */
bool report_has_more_names(const struct report *report, const struct report *other);

/* For such a copy that is to take the place of the stored one: it takes that one's receipt, and
 * remembers its signatures. It then points into `stored`. */
void report_succeed(struct report *report, const struct report *stored);
