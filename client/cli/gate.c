/* symctl gate */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/bug.h"
#include "client/cli/stored/chosen_runs.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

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
        if (baseline_has(baseline, group->signature))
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
        run_add_doubts(&doubts, record);
        escape_format(out, "# run %s (%s): %s\n", record->id, record->command,
                      buffer_text(&doubts));
    }
}

/* Whether bytes have come, since the first of these runs, that could not be made into a report.
 * They may have been a finding. The folders beside them are reports that a run has counted. */
static bool has_unread_report(const struct store *store, const struct chosen_runs *runs)
{
    time_t since = runs->count ? (time_t)(runs->records[0]->started / MICROSECONDS_PER_SECOND) : 0;
    AUTO_DIRECTORY DIR *entries = NULL;
    file_list_directory(store->directory, STORE_SET_ASIDE_NAME, &entries);
    int folder = entries ? dirfd(entries) : -1;
    for (const struct dirent *entry; folder >= 0 && (entry = readdir(entries));) {
        struct stat status;
        if (fstatat(folder, entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            status.st_mtime >= since) {
            log_message("a report could not be read. Remove " STORE_SET_ASIDE_NAME
                        "/%s from the store to go on without it",
                        entry->d_name);
            return true;
        }
    }
    return false;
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
    selection_parse_runs(&selection, help, rows, argc, argv);
    AUTO_VIEW struct view view = {0};
    AUTO_BASELINE struct baseline baseline = {0};
    AUTO_GROUPING struct grouping grouping = {0};
    AUTO_CHOSEN_RUNS struct chosen_runs runs = {0};
    if (baseline_load(&baseline, baseline_path) < 0 || view_init(&view) < 0)
        return GATE_IN_DOUBT;
    view.selection = selection;
    /* A run that ends in between then still counts as unfinished. */
    if (view_read_runs(&view) < 0)
        return GATE_IN_DOUBT;
    bool has_all = view_wait(&view, WIRE_SELECT_ID, "") == 0;
    if (view_read(&view) < 0 || grouping_read(&grouping, &view) < 0 ||
        chosen_runs_read(&runs, &view, &grouping) < 0 ||
        bugs_examine(&grouping, &view.store, NULL) < 0 ||
        bugs_examine(&runs.pruned, &view.store, NULL) < 0 ||
        baseline_match_and_advise(&baseline, &view.store) < 0)
        return GATE_IN_DOUBT;

    /* With neither a run nor a report, the gate has most likely been shown the wrong store. */
    if (!has_wanted && !grouping.count)
        wanted = 1;
    struct gate_verdict verdict = gate_judge(&runs, &grouping, &baseline, wanted);
    if (verdict.status == GATE_PASSED &&
        (!has_all || view.met_damage || has_unread_report(&view.store, &runs)))
        verdict.status = GATE_IN_DOUBT;
    AUTO_BUFFER struct buffer out = {0};
    add_new_bugs(&out, &grouping, &baseline);
    add_new_bugs(&out, &runs.pruned, &baseline);
    add_doubts(&out, &runs);
    buffer_add_text(&out, "# gate ");
    gate_add_summary(&out, &verdict, &runs);
    puts(buffer_text(&out));
    return verdict.status;
}
