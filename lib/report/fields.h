/* The members of globals that a report's locations lie in. */
#pragma once

#include "lib/report/report.h"

/* Sets the `field` of each global in a resolved report. Returns 0, or -ENODATA as report_resolve
 * does. */
int report_find_fields(struct report *report, struct cache *cache);
