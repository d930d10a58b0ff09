/* The chosen bugs and runs beside a baseline, and the verdict on them. `gate`, `baseline` and
 * `export` all read the store in this way. */
#pragma once

#include "client/cli/stored/baseline.h"
#include "client/cli/stored/chosen_runs.h"

enum {
    GATE_PASSED = 0,
    GATE_NEW_BUG = 1,
    GATE_IN_DOUBT = 125,
};

/* Load `baseline`, and leave the rest zero. */
struct review {
    struct baseline baseline;
    struct view view;
    struct grouping bugs; /* the stored ones */
    struct chosen_runs runs;
    bool has_pending; /* some reports could not be waited for */
};

#define AUTO_REVIEW __attribute__((cleanup(review_deinit)))

/* Waits for the pending reports, and reads the store. Without `groups_reports`, `bugs` stays empty.
 * Logs its errors. */
int review_read(struct review *review, const struct selection *selection, bool groups_reports);
void review_deinit(struct review *review);

static inline bool review_lacks_reports(const struct review *review)
{
    return review->has_pending || review->view.met_damage || review->runs.has_unread_report;
}

struct gate_verdict {
    int status;                    /* one of the GATE_ values */
    size_t new_count, known_count; /* of bugs, stored or pruned */
    uint64_t missing;              /* of the runs that were wanted */
};

/* `wanted` is the least number of outermost runs, and can be 0. `has_doubt` is the caller's own. */
struct gate_verdict review_judge(const struct review *review, uint64_t wanted, bool has_doubt);
