#include "client/cli/export/outcome.h"

#include <inttypes.h>

#include "lib/base/escape.h"
#include "lib/base/log.h"

enum {
    COMMAND_MAX = 200,
    REASONS_MAX = 1000,
};

static void add_doubt(struct outcome *outcome, const char *doubt)
{
    arena_append_text(&outcome->arena, &outcome->doubts, &outcome->doubt_count, doubt);
    log_message("bugs may be missing: %s", doubt);
}

static void add_run_doubt(struct outcome *outcome, const struct run_record *record)
{
    AUTO_BUFFER struct buffer text = {0}, reasons = {0};
    buffer_printf(&text, "run %s (", record->id);
    escape_shortened(&text, ESCAPE_UTF8, record->command, COMMAND_MAX, "...");
    buffer_printf(&text, ") is %s", record->status == RUN_UNFINISHED ? "unfinished" : "blind");
    for (size_t i = 0; i < record->blind_count; i++)
        buffer_printf(&reasons, "%s%s", i ? "; " : ": ", record->blind[i]);
    escape_shortened(&text, ESCAPE_UTF8, buffer_text(&reasons), REASONS_MAX, "...");
    add_doubt(outcome, arena_copy_text(&outcome->arena, text.data, text.size));
}

/* A damaged report gives way to an earlier one of its bug, unless the bug has none left. */
static bool may_lack_a_bug(const struct review *review)
{
    return review->has_pending || review->runs.has_unread_report ||
           (review->view.met_damage && review->bugs.count < review->bugs.by_signature.count);
}

static void find_doubts(struct outcome *outcome, const struct review *review, uint64_t wanted_runs)
{
    const struct chosen_runs *runs = outcome->runs;
    if (outcome->verdict.missing)
        add_doubt(outcome,
                  arena_printf(&outcome->arena, "%" PRIu64 " of %" PRIu64 " runs left no record",
                               outcome->verdict.missing, wanted_runs));
    if (may_lack_a_bug(review))
        add_doubt(outcome, "some reports are damaged, or are not stored yet");
    size_t count = 0;
    for (size_t i = 0; i < runs->count; i++)
        if (!run_record_is_whole(runs->records[i]) && ++count <= OUTCOME_DOUBTS_MAX)
            add_run_doubt(outcome, runs->records[i]);
    if (count > OUTCOME_DOUBTS_MAX)
        add_doubt(outcome, arena_printf(&outcome->arena, "%zu more runs are blind or unfinished",
                                        count - OUTCOME_DOUBTS_MAX));
}

/* A bug that was not looked for is not fixed. */
static void find_fixed(struct outcome *outcome, const struct review *review)
{
    const struct baseline *baseline = &review->baseline;
    if (outcome->doubt_count || outcome->is_empty ||
        selection_is_of_reports(&review->view.selection))
        return;
    for (size_t i = 0; i < baseline->count; i++) {
        const char *signature = baseline->listed[i];
        if (!chosen_runs_find_bug(&review->runs, &review->bugs, signature))
            arena_append_text(&outcome->arena, &outcome->fixed, &outcome->fixed_count, signature);
    }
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
    const struct chosen_runs *runs = outcome->runs;
    return arena_printf(
        &outcome->arena,
        "%zu new, %zu known and %zu fixed. %zu run%s watched %" PRIu64 " sanitized process%s.",
        outcome->verdict.new_count, outcome->verdict.known_count, outcome->fixed_count,
        runs->outermost, plural(runs->outermost), runs->watched, runs->watched == 1 ? "" : "es");
}

int outcome_read(struct outcome *outcome, const struct review *review, uint64_t wanted_runs)
{
    outcome->runs = &review->runs;
    outcome->is_empty = !wanted_runs && !review->runs.count && !review->bugs.count;
    outcome->verdict =
        review_judge(review, wanted_runs, outcome->is_empty || may_lack_a_bug(review));
    find_doubts(outcome, review, wanted_runs);
    find_fixed(outcome, review);
    outcome->headline = find_headline(outcome);
    outcome->counts = find_counts(outcome);
    return outcome->arena.failed ? log_error(-ENOMEM, "cannot judge the runs") : 0;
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
