#include "client/cli/stored/chosen_runs.h"

#include "client/cli/stored/successors.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

void chosen_runs_deinit(struct chosen_runs *runs)
{
    grouping_deinit(&runs->pruned);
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
        if (!selection_matches(&selection, &bug->latest))
            continue;
        struct group *seen = grouping_find_seen(stored, signature);
        if (seen) {
            /* The report that had a new allocation may be the one that was pruned. */
            grouping_note_allocations(&runs->pruned, seen, &bug->latest);
            continue;
        }
        grouping_add(&runs->pruned, &bug->latest);
        struct group *group = grouping_get(&runs->pruned, signature);
        if (group && bug->count > 1) {
            group->seen += bug->count - 1;
            group->total += bug->count - 1;
        }
    }
}

struct recount {
    const struct successors *successors;
    struct grouping bugs;
};

static int count_entry(void *context, const struct catalog_entry *found)
{
    struct recount *recount = context;
    struct catalog_entry entry = successors_apply(recount->successors, found);
    grouping_add(&recount->bugs, &entry);
    return 0;
}

/* Whether the run's entries tell what has become of its reports with this signature. */
static bool is_accounted_for(const struct recount *recount, const char *signature)
{
    const struct succession *next = successors_find(recount->successors, signature);
    bool is_found = grouping_find_seen(&recount->bugs, signature);
    for (size_t i = 0; next && i < next->count; i++)
        is_found |= grouping_find_seen(&recount->bugs, next->signatures[i]) != NULL;
    return is_found;
}

/* The record also knows of reports that the catalog has forgotten, or has never been given. */
static void count_recorded(struct recount *recount, const struct run_bug *bug)
{
    const char *recorded = bug->latest.fields[CATALOG_SIGNATURE];
    const char *present = successors_follow(recount->successors, recorded);
    if (!is_accounted_for(recount, recorded))
        count_entry(recount, &bug->latest);
    bool is_split = successors_find(recount->successors, recorded) &&
                    grouping_find_seen(&recount->bugs, recorded);
    struct group *group = table_get_text(&recount->bugs.by_signature, present);
    if (group && !is_split && group->seen < bug->count)
        group->seen = bug->count;
}

/* A record's file keeps the signatures that its run saw. This gives it those that its reports have
 * now, so that no interrupted `resolve` and no order of imports can leave it behind. */
static int update_bugs(struct run_record *record, const struct successors *successors,
                       struct view *view)
{
    bool is_outdated = false;
    for (size_t i = 0; i < record->bug_count; i++)
        is_outdated |=
            successors_find(successors, record->bugs[i].latest.fields[CATALOG_SIGNATURE]) != NULL;
    if (!is_outdated)
        return 0;
    struct recount recount = {.successors = successors};
    struct catalog_query query = {.range = CATALOG_OF_RUN, .text = record->id};
    int error = catalog_scan(&view->store.catalog, &query, count_entry, &recount);
    for (size_t i = 0; i < record->bug_count; i++)
        count_recorded(&recount, &record->bugs[i]);
    struct arena *arena = &view->runs.arena;
    record->bugs = arena_allocate(arena, recount.bugs.count, sizeof *record->bugs);
    record->bug_count = record->bugs ? recount.bugs.count : 0;
    for (size_t i = 0; i < record->bug_count; i++) {
        struct run_bug *bug = &record->bugs[i];
        *bug = (struct run_bug){recount.bugs.groups[i]->latest, recount.bugs.groups[i]->seen};
        bug->latest.state = CATALOG_PRUNED;
        for (size_t j = 0; j < CATALOG_FIELD_COUNT; j++)
            bug->latest.fields[j] = arena_copy_string(arena, bug->latest.fields[j]);
    }
    if (error == 0 && (arena->failed || recount.bugs.arena.failed))
        error = -ENOMEM;
    grouping_deinit(&recount.bugs);
    return error;
}

static int update_records(struct view *view)
{
    AUTO_SUCCESSORS struct successors successors = {0};
    int error = successors_read(&successors, &view->store.catalog);
    for (size_t i = 0; error == 0 && i < view->runs.count; i++)
        if (selection_matches_run(&view->selection, &view->runs.records[i]))
            error = update_bugs(&view->runs.records[i], &successors, view);
    return error;
}

/* Bytes that were set aside may have been a finding. The folders beside them are damaged reports,
 * which a run has counted. */
static bool has_unread_report(const struct view *view, const struct chosen_runs *runs)
{
    uint64_t since = runs->count ? runs->records[0]->started : view->selection.since;
    AUTO_DIRECTORY DIR *entries = NULL;
    file_list_directory(view->store.directory, STORE_SET_ASIDE_NAME, &entries);
    int folder = entries ? dirfd(entries) : -1;
    for (const struct dirent *entry; folder >= 0 && (entry = readdir(entries));) {
        struct stat status;
        if (fstatat(folder, entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode) &&
            status.st_mtime >= (time_t)(since / MICROSECONDS_PER_SECOND)) {
            log_message("a report could not be read. Remove " STORE_SET_ASIDE_NAME
                        "/%s from the store to go on without it",
                        entry->d_name);
            return true;
        }
    }
    return false;
}

int chosen_runs_read(struct chosen_runs *runs, struct view *view, const struct grouping *stored)
{
    int error = view_read_runs(view);
    if (error < 0)
        return error;
    error = update_records(view);
    if (store_heal(&view->store))
        error = update_records(view);
    if (error < 0)
        return view_check(view, error);
    struct arena *arena = &runs->pruned.arena;
    AUTO_TABLE struct table by_id = {0};
    for (size_t i = 0; i < view->runs.count && !arena->failed; i++) {
        struct run_record *record = &view->runs.records[i];
        if (!selection_matches_run(&view->selection, record))
            continue;
        arena_append_copy(arena, &runs->records, &runs->count, &record,
                          sizeof(struct run_record *));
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
    runs->has_unread_report = stored && has_unread_report(view, runs);
    return grouping_finish(&runs->pruned);
}

const struct group *chosen_runs_find_bug(const struct chosen_runs *runs,
                                         const struct grouping *stored, const char *signature)
{
    return grouping_find_seen(stored, signature) ?: grouping_find_seen(&runs->pruned, signature);
}

void chosen_runs_list_pruned(const struct chosen_runs *runs, struct grouping *stored)
{
    for (size_t i = 0; i < runs->pruned.count; i++) {
        /* The id may come from an imported record, and must not be used as a path. */
        runs->pruned.groups[i]->latest.fields[CATALOG_ID] = "";
        grouping_list(stored, runs->pruned.groups[i]);
    }
}
