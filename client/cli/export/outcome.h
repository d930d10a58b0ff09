/* What an export says of all its bugs together: the verdict of `symctl gate`, and why the bugs may
 * not be all. */
#pragma once

#include "client/cli/stored/chosen_runs.h"
#include "client/cli/stored/review.h"

enum {
    OUTCOME_DOUBTS_MAX = 20, /* runs that are named; one more sentence counts the rest */
};

/* All zero is an empty one. It points into its review. */
struct outcome {
    const struct chosen_runs *runs;
    struct gate_verdict verdict;
    bool is_empty; /* there is neither a run nor a report, and no runs were asked for */
    /* Sentences for people. Only the doubts hold text from programs, and are not escaped. */
    const char *headline, *counts;
    const char **doubts;
    size_t doubt_count;
    const char **fixed; /* the baseline's signatures that the runs did not see */
    size_t fixed_count;
    struct arena arena;
};

/* Logs its errors, and each doubt. The caller frees the arena in either case. */
int outcome_read(struct outcome *outcome, const struct review *review, uint64_t wanted_runs);

/* "unfinished", "blind", or "status N". The text may be in `memory`. */
const char *outcome_run_state(const struct run_record *record, struct buffer *memory);
