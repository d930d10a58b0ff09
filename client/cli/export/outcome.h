/* What an export says of all its bugs together: the verdict of `symctl gate`, and why the bugs may
 * not be all. */
#pragma once

#include "client/cli/stored/chosen_runs.h"

enum {
    OUTCOME_DOUBTS_MAX = 20, /* runs that are named; one more sentence counts the rest */
};

/* All zero is an empty one. It points into its view and its baseline. */
struct outcome {
    struct chosen_runs runs;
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

#define AUTO_OUTCOME __attribute__((cleanup(outcome_deinit)))

struct outcome_question {
    const struct baseline *baseline;
    uint64_t wanted_runs;
    bool lacks_reports; /* some are pending, or were damaged */
};

/* `grouping` is the result of grouping_read. Logs its errors, and each doubt. */
int outcome_read(struct outcome *outcome, struct view *view, const struct grouping *grouping,
                 struct outcome_question question);
void outcome_deinit(struct outcome *outcome);

/* Lists in `grouping` also the bugs that the runs saw and whose reports have been pruned, since
 * they count for the verdict. */
void outcome_add_pruned(const struct outcome *outcome, struct grouping *grouping);

/* "unfinished", "blind", or "status N". The text may be in `memory`. */
const char *outcome_run_state(const struct run_record *record, struct buffer *memory);
