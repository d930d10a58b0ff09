/* The allocations of a direct leak: the statements whose blocks it loses.
 *
 * LeakSanitizer does not say what points to a block, so symd guesses which blocks a direct leak
 * holds. A new cycle could hide among them. A baseline therefore lists a known leak's allocations,
 * and any other fails the gate.
 *
 * An allocation is known by a hash of eight hex digits. A list has them sorted, with commas. */
#pragma once

#include "lib/base/span.h"
#include "lib/report/report.h"

enum {
    ALLOCATION_DIGITS = 8,
    /* In the list of one report. The last then stands for all further ones. */
    REPORT_ALLOCATIONS_MAX = 100,
};

/* Takes the next allocation from a list. False at its end, or at text that is none. */
bool allocations_take(struct span *list, struct span *allocation);

/* Adds to `list` those of `more` that it lacks. A list that has any ends with a NUL. */
void allocations_merge(struct buffer *list, struct span more);

/* Fills an empty list with the allocations of the report's own bug. */
void allocations_of_report(const struct report *report, struct buffer *list);

/* The report's first stack with this allocation, or NULL. */
const struct report_stack *allocations_find_stack(const struct report *report,
                                                  struct span allocation);
