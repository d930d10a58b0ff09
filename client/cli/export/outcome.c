#include "client/cli/export/outcome.h"

#include <inttypes.h>

#include "client/cli/export/fitting.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"

enum {
    COMMAND_MAX = 200,
    REASONS_MAX = 1000,
};

void outcome_deinit(struct outcome *outcome)
{
    chosen_runs_deinit(&outcome->runs);
    arena_deinit(&outcome->arena);
}

static void add_doubt(struct outcome *outcome, const char *doubt)
{
    arena_append_text(&outcome->arena, &outcome->doubts, &outcome->doubt_count, doubt);
    AUTO_BUFFER struct buffer line = {0};
    escape_text(&line, ESCAPE_LINE, doubt);
    log_message("bugs may be missing: %s", buffer_text(&line));
}

static void add_run_doubt(struct outcome *outcome, const struct run_record *record)
{
    AUTO_BUFFER struct buffer text = {0}, reasons = {0};
    buffer_printf(&text, "run %s (", record->id);
    export_add_shortened(&text, record->command, COMMAND_MAX);
    buffer_printf(&text, ") is %s", record->status == RUN_UNFINISHED ? "unfinished" : "blind");
    for (size_t i = 0; i < record->blind_count; i++)
        buffer_printf(&reasons, "%s%s", i ? "; " : ": ", record->blind[i]);
    export_add_shortened(&text, buffer_text(&reasons), REASONS_MAX);
    add_doubt(outcome, arena_copy_text(&outcome->arena, text.data, text.size));
}

static void find_doubts(struct outcome *outcome, struct outcome_question question)
{
    const struct chosen_runs *runs = &outcome->runs;
    if (outcome->verdict.missing)
        add_doubt(outcome,
                  arena_printf(&outcome->arena, "%" PRIu64 " of %" PRIu64 " runs left no record",
                               outcome->verdict.missing, question.wanted_runs));
    if (question.lacks_reports)
        add_doubt(outcome, "some reports are damaged, or are not stored yet");
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        if (!run_record_is_whole(runs->records[i]) && ++count <= OUTCOME_DOUBTS_MAX)
            add_run_doubt(outcome, runs->records[i]);
    if (count > OUTCOME_DOUBTS_MAX)
        add_doubt(outcome, arena_printf(&outcome->arena, "%zu more runs are blind or unfinished",
                                        count - OUTCOME_DOUBTS_MAX));
}

static bool was_seen(const struct grouping *grouping, const char *signature)
{
    const struct group *group = table_get(&grouping->by_signature, signature, strlen(signature));
    return group && group->seen;
}

/* A bug that was not looked for is not fixed. */
static void find_fixed(struct outcome *outcome, const struct selection *selection,
                       const struct grouping *grouping, const struct baseline *baseline)
{
    if (outcome->doubt_count || outcome->is_empty || selection_is_of_reports(selection))
        return;
    for (size_t i = 0; i < baseline->count; i++) {
        const char *signature = baseline->listed[i];
        if (!was_seen(grouping, signature) && !was_seen(&outcome->runs.pruned, signature))
            arena_append_text(&outcome->arena, &outcome->fixed, &outcome->fixed_count, signature);
    }
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

static const char *find_headline(struct outcome *outcome)
{
    size_t count = outcome->verdict.new_count;
    if (count)
        return arena_printf(&outcome->arena, "Failed: %zu new bug%s", count, plural(count));
    if (outcome->is_empty)
        return "In doubt: no runs and no reports";
    return outcome->doubt_count ? "In doubt: bugs may be missing" : "Passed: no new bugs";
}

static const char *find_counts(struct outcome *outcome)
{
    const struct chosen_runs *runs = &outcome->runs;
    return arena_printf(
        &outcome->arena,
        "%zu new, %zu known and %zu fixed. %zu run%s watched %" PRIu64 " sanitized process%s.",
        outcome->verdict.new_count, outcome->verdict.known_count, outcome->fixed_count,
        runs->outermost, plural(runs->outermost), runs->watched, runs->watched == 1 ? "" : "es");
}

int outcome_read(struct outcome *outcome, struct view *view, const struct grouping *grouping,
                 struct outcome_question question)
{
    int error = chosen_runs_read(&outcome->runs, view, grouping);
    if (error < 0)
        return error;
    outcome->verdict =
        gate_judge(&outcome->runs, grouping, question.baseline, question.wanted_runs);
    outcome->is_empty = !question.wanted_runs && !outcome->runs.count && !grouping->count;
    find_doubts(outcome, question);
    if (outcome->verdict.status == GATE_PASSED && (outcome->doubt_count || outcome->is_empty))
        outcome->verdict.status = GATE_IN_DOUBT;
    find_fixed(outcome, &view->selection, grouping, question.baseline);
    outcome->headline = find_headline(outcome);
    outcome->counts = find_counts(outcome);
    return outcome->arena.failed ? log_error(-ENOMEM, "cannot judge the runs") : 0;
}

void outcome_add_pruned(const struct outcome *outcome, struct grouping *grouping)
{
    for (size_t i = 0; i < outcome->runs.pruned.count; i++) {
        struct group **slot = arena_append(&grouping->arena, &grouping->groups, &grouping->count,
                                           sizeof(struct group *));
        if (!slot)
            return;
        *slot = outcome->runs.pruned.groups[i];
        /* The id may come from an imported record, and must not be used as a path. */
        (*slot)->latest.fields[CATALOG_ID] = "";
    }
}

const char *outcome_run_state(const struct run_record *record, struct buffer *memory)
{
    if (record->status == RUN_UNFINISHED)
        return "unfinished";
    if (record->blind_count)
        return "blind";
    buffer_printf(memory, "status %d", record->status);
    return buffer_text(memory);
}
