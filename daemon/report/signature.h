/* What makes two reports the same bug. */
#pragma once

#include "daemon/report/report.h"

/* One source frame, and the machine frame that it belongs to. */
struct report_place {
    const struct report_frame *frame;  /* NULL if the report has no frames */
    const struct source_frame *source; /* NULL if the frame has none */
};

/* Where a reader would look first, in a resolved report. */
struct report_place report_top_place(const struct report *report);

/* Sets the signature of a resolved report. Returns 0 or -ENOMEM. */
int report_sign(struct report *report);
