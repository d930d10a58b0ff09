#include "client/cli/stored/chosen_runs.h"

#include <inttypes.h>

#include "lib/base/cleanup.h"

void chosen_runs_deinit(struct chosen_runs *runs)
{
    grouping_deinit(&runs->pruned);
}

static bool is_stored(const struct grouping *stored, const char *signature)
{
    const struct group *group = table_get(&stored->by_signature, signature, strlen(signature));
    return group && group->seen;
}

/* The bug's time is that of its last report. An earlier one may fit --until, so only the run's own
 * times count. */
static void add_pruned(struct chosen_runs *runs, const struct run_record *record,
                       struct selection selection, const struct grouping *stored)
{
    selection.has_until = false;
    for (size_t i = 0; i < record->bug_count; i++) {
        const struct run_bug *bug = &record->bugs[i];
        const char *signature = bug->latest.fields[CATALOG_SIGNATURE];
        if (is_stored(stored, signature) || !selection_matches(&selection, &bug->latest))
            continue;
        grouping_add(&runs->pruned, &bug->latest);
        struct group *group = grouping_get(&runs->pruned, signature);
        if (group && bug->count > 1) {
            group->seen += bug->count - 1;
            group->total += bug->count - 1;
        }
    }
}

int chosen_runs_read(struct chosen_runs *runs, struct view *view, const struct grouping *stored)
{
    int error = view_read_runs(view);
    if (error < 0)
        return error;
    struct arena *arena = &runs->pruned.arena;
    struct table by_id = {0};
    for (size_t i = 0; i < view->runs.count && !arena->failed; i++) {
        struct run_record *record = &view->runs.records[i];
        if (!selection_matches_run(&view->selection, record))
            continue;
        const struct run_record **slot =
            arena_append(arena, &runs->records, &runs->count, sizeof(struct run_record *));
        if (slot)
            *slot = record;
        arena->failed |= table_put(&by_id, record->id, strlen(record->id), record) < 0;
    }
    for (size_t i = 0; i < runs->count; i++) {
        const struct run_record *record = runs->records[i];
        if (record->status == RUN_UNFINISHED)
            runs->unfinished++;
        else if (record->blind_count)
            runs->blind++;
        if (!run_is_inside_any(record->id, &by_id)) {
            runs->outermost++;
            runs->watched += record->watched;
        }
        if (stored)
            add_pruned(runs, record, view->selection, stored);
    }
    table_deinit(&by_id);
    return grouping_finish(&runs->pruned);
}

void run_add_doubts(struct buffer *out, const struct run_record *record)
{
    size_t start = out->size;
    if (record->status == RUN_UNFINISHED)
        buffer_add_text(out, "it did not finish");
    for (size_t i = 0; i < record->blind_count; i++)
        buffer_printf(out, "%s%s", out->size > start ? "; " : "", record->blind[i]);
}

static void count_bugs(struct gate_verdict *verdict, const struct grouping *grouping,
                       const struct baseline *baseline)
{
    for (size_t i = 0; i < grouping->count; i++) {
        if (baseline_has(baseline, grouping->groups[i]->signature))
            verdict->known_count++;
        else
            verdict->new_count++;
    }
}

struct gate_verdict gate_judge(const struct chosen_runs *runs, const struct grouping *stored,
                               const struct baseline *baseline, uint64_t wanted)
{
    struct gate_verdict verdict = {.missing =
                                       wanted > runs->outermost ? wanted - runs->outermost : 0};
    count_bugs(&verdict, stored, baseline);
    count_bugs(&verdict, &runs->pruned, baseline);
    if (verdict.new_count)
        verdict.status = GATE_NEW_BUG;
    else if (verdict.missing || !chosen_runs_are_whole(runs))
        verdict.status = GATE_IN_DOUBT;
    return verdict;
}

void gate_add_summary(struct buffer *out, const struct gate_verdict *verdict,
                      const struct chosen_runs *runs)
{
    if (verdict->status == GATE_PASSED)
        buffer_add_text(out, "passed");
    else
        buffer_add_text(out, verdict->status == GATE_NEW_BUG ? "failed" : "in doubt");
    buffer_printf(out, ": %zu new bug%s, %zu known; %zu run%s", verdict->new_count,
                  verdict->new_count == 1 ? "" : "s", verdict->known_count, runs->outermost,
                  runs->outermost == 1 ? "" : "s");
    if (verdict->missing)
        buffer_printf(out, ", %" PRIu64 " missing", verdict->missing);
    if (runs->unfinished)
        buffer_printf(out, ", %zu unfinished", runs->unfinished);
    if (runs->blind)
        buffer_printf(out, ", %zu blind", runs->blind);
    buffer_printf(out, "; %" PRIu64 " watched", runs->watched);
}
