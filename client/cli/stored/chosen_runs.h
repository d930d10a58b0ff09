/* The runs that a command is asked about, and the verdict on them and on their bugs. */
#pragma once

#include "client/cli/stored/baseline.h"
#include "client/cli/stored/grouping.h"

enum {
    GATE_PASSED = 0,
    GATE_NEW_BUG = 1,
    GATE_IN_DOUBT = 125,
};

/* All zero is no run. It points into its view. */
struct chosen_runs {
    const struct run_record **records; /* oldest first, with the runs inside others */
    size_t count;
    size_t unfinished, blind; /* a run that is both counts as unfinished */
    /* These leave out the runs inside chosen ones, whose figures are part of the outer run's. */
    size_t outermost;
    uint64_t watched;
    /* The bugs that the runs saw, but of which no chosen report is stored any more. Each has its
     * headline and `seen`, and no report to load. */
    struct grouping pruned;
};

#define AUTO_CHOSEN_RUNS __attribute__((cleanup(chosen_runs_deinit)))

/* Takes the runs that fit the view's --run, --since and --until, after view_read. `stored` is the
 * result of grouping_read, or NULL to leave `pruned` empty. Logs its errors. */
int chosen_runs_read(struct chosen_runs *runs, struct view *view, const struct grouping *stored);
void chosen_runs_deinit(struct chosen_runs *runs);

/* Whether all of them finished and heard all. Only then is a baseline's bug fixed if it is neither
 * among the stored nor among the pruned. */
static inline bool chosen_runs_are_whole(const struct chosen_runs *runs)
{
    return !runs->unfinished && !runs->blind;
}

/* Appends why a run is not whole, on one line, and not escaped: "it did not finish; ...". */
void run_add_doubts(struct buffer *out, const struct run_record *record);

struct gate_verdict {
    int status;                    /* one of the GATE_ values */
    size_t new_count, known_count; /* of bugs, stored or pruned */
    uint64_t missing;              /* of the runs that were wanted */
};

/* The verdict of `symctl gate`. `wanted` is the least number of outermost runs, and can be 0. */
struct gate_verdict gate_judge(const struct chosen_runs *runs, const struct grouping *stored,
                               const struct baseline *baseline, uint64_t wanted);

/* Appends "failed: 1 new bug, 2 known; 3 runs, 1 blind; 12 watched". It has no text of a client. */
void gate_add_summary(struct buffer *out, const struct gate_verdict *verdict,
                      const struct chosen_runs *runs);
