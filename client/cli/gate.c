/* symctl gate */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/bug.h"
#include "client/cli/stored/chosen_runs.h"
#include "client/cli/stored/review.h"
#include "lib/base/escape.h"

static const char help[] =
    "Give one verdict on the runs and the reports in the store, as a merge job needs it. Pending "
    "and spooled reports are waited for.\vThe exit status is 1 for a bug that is not in the "
    "baseline. Otherwise it is 125 if a run was blind or did not finish, if runs are missing, or "
    "if the store cannot be read whole.\n\n" SELECTION_TIME_HELP "\n\nExamples:\n"
    "  symctl import shards && symctl gate --baseline known-bugs.txt --runs 4\n"
    "  symctl gate --run last";

/* A row starts with its signature, so that it can be copied into a baseline. */
static void add_new_bugs(struct buffer *out, const struct grouping *grouping,
                         const struct baseline *baseline)
{
    for (size_t i = 0; i < grouping->count; i++) {
        const struct group *group = grouping->groups[i];
        if (baseline_knows(baseline, group))
            continue;
        escape_text(out, ESCAPE_LINE, group->signature);
        buffer_printf(out, "  new  %6" PRIu64 "  ", group->seen);
        group_add_headline(out, group);
        group_add_causes(out, group);
        buffer_add_char(out, '\n');
    }
}

static void add_doubts(struct buffer *out, const struct chosen_runs *runs)
{
    for (size_t i = 0; i < runs->count; i++) {
        const struct run_record *record = runs->records[i];
        if (run_record_is_whole(record))
            continue;
        AUTO_BUFFER struct buffer doubts = {0};
        if (record->status == RUN_UNFINISHED)
            buffer_add_text(&doubts, "it did not finish");
        for (size_t j = 0; j < record->blind_count; j++)
            buffer_printf(&doubts, "%s%s", doubts.size ? "; " : "", record->blind[j]);
        escape_format(out, "# run %s (%s): %s\n", record->id, record->command,
                      buffer_text(&doubts));
    }
}

static void add_summary(struct buffer *out, struct gate_verdict verdict,
                        const struct chosen_runs *runs)
{
    if (verdict.status == GATE_PASSED)
        buffer_add_text(out, "# gate passed");
    else
        buffer_add_text(out, verdict.status == GATE_NEW_BUG ? "# gate failed" : "# gate in doubt");
    buffer_printf(out, ": %zu new bug%s, %zu known; %zu run%s", verdict.new_count,
                  plural(verdict.new_count), verdict.known_count, runs->outermost,
                  plural(runs->outermost));
    if (verdict.missing)
        buffer_printf(out, ", %" PRIu64 " missing", verdict.missing);
    if (runs->unfinished)
        buffer_printf(out, ", %zu unfinished", runs->unfinished);
    if (runs->blind)
        buffer_printf(out, ", %zu blind", runs->blind);
    buffer_printf(out, "; %" PRIu64 " watched", runs->watched);
}

int command_gate(int argc, char **argv)
{
    struct selection selection = {0};
    const char *baseline_path = NULL;
    uint64_t wanted = 0;
    bool has_wanted = false;
    const struct option_row rows[] = {
        {"baseline", 0, "FILE", "let the bugs in FILE pass", .single = &baseline_path},
        {"runs", 0, "N", "expect at least N runs, such as one of each shard", .number = &wanted,
         .most = UINT32_MAX, .given = &has_wanted},
        {0}};
    selection_parse_runs(&selection, (struct command_line){.help = help, .options = rows}, argc,
                         argv);
    AUTO_REVIEW struct review review = {0};
    if (baseline_load(&review.baseline, baseline_path) < 0 ||
        review_read(&review, &selection, true) < 0)
        return GATE_IN_DOUBT;
    baseline_advise(&review.baseline);

    /* With neither a run nor a report, the gate has most likely been shown the wrong store. */
    if (!has_wanted && !review.bugs.count)
        wanted = 1;
    struct gate_verdict verdict = review_judge(&review, wanted, review_lacks_reports(&review));
    chosen_runs_list_pruned(&review.runs, &review.bugs);
    if (bugs_examine(&review.bugs, &review.view.store, NULL) < 0)
        return GATE_IN_DOUBT;
    baseline_explain_growth(&review.baseline, &review.bugs, &review.view.store);
    AUTO_BUFFER struct buffer out = {0};
    add_new_bugs(&out, &review.bugs, &review.baseline);
    add_doubts(&out, &review.runs);
    add_summary(&out, verdict, &review.runs);
    puts(buffer_text(&out));
    return verdict.status;
}
