#include "client/cli/stored/review.h"

int review_read(struct review *review, const struct selection *selection, bool groups_reports)
{
    struct view *view = &review->view;
    int error = view_init(view);
    view->selection = *selection;
    /* The runs come first, so that one that ends during the wait still counts as unfinished. */
    if (error < 0 || (error = view_read_runs(view)) < 0)
        return error;
    review->has_pending = view_wait(view, WIRE_SELECT_ID, "") < 0;
    error = view_read(view);
    if (error == 0 && groups_reports)
        error = grouping_read(&review->bugs, view);
    if (error == 0)
        error = chosen_runs_read(&review->runs, view, &review->bugs);
    return error < 0 ? error : baseline_match(&review->baseline, &view->store);
}

void review_deinit(struct review *review)
{
    chosen_runs_deinit(&review->runs);
    grouping_deinit(&review->bugs);
    baseline_deinit(&review->baseline);
    view_deinit(&review->view);
}

static size_t count_known(const struct grouping *bugs, const struct baseline *baseline)
{
    size_t count = 0;
    for (size_t i = 0; i < bugs->count; i++)
        count += baseline_knows(baseline, bugs->groups[i]);
    return count;
}

struct gate_verdict review_judge(const struct review *review, uint64_t wanted, bool has_doubt)
{
    const struct chosen_runs *runs = &review->runs;
    size_t known = count_known(&review->bugs, &review->baseline) +
                   count_known(&runs->pruned, &review->baseline);
    struct gate_verdict verdict = {GATE_PASSED, review->bugs.count + runs->pruned.count - known,
                                   known, wanted > runs->outermost ? wanted - runs->outermost : 0};
    if (verdict.new_count)
        verdict.status = GATE_NEW_BUG;
    else if (has_doubt || verdict.missing || !chosen_runs_are_whole(runs))
        verdict.status = GATE_IN_DOUBT;
    return verdict;
}
