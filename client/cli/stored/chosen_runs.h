/* The runs that a command is asked about. */
#pragma once

#include "client/cli/stored/baseline.h"
#include "client/cli/stored/grouping.h"

/* All zero is no run. It points into its view. */
struct chosen_runs {
    const struct run_record **records; /* oldest first, with the runs inside others */
    size_t count;
    size_t unfinished, blind; /* a run that is both counts as unfinished */
    /* These leave out the runs inside chosen ones, whose figures are part of the outer run's. */
    size_t outermost;
    uint64_t watched;
    bool has_unread_report; /* bytes have come since they began that could not be made into one */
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

/* The bug with this signature among the stored or the pruned ones, or NULL if it was not seen. */
const struct group *chosen_runs_find_bug(const struct chosen_runs *runs,
                                         const struct grouping *stored, const char *signature);

/* Lists the pruned bugs after the stored ones. */
void chosen_runs_list_pruned(const struct chosen_runs *runs, struct grouping *stored);
