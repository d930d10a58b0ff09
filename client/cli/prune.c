/* symctl prune */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/config/settings.h"
#include "lib/local/local_cache.h"
#include "lib/store/pin.h"

struct options {
    struct retention limits;
    uint64_t cache_size;
    bool prunes_reports, prunes_cache, all, dry_run;
    struct selection selection;
};

static const char help[] =
    "Remove reports and cached indexes. With no option, apply the daemon's limits to both."
    "\vUnder --keep and --max-size, each bug gives up its older reports before any gives up "
    "its newest. Where reports are chosen, the limits apply to those alone, and with no "
    "limit they all go. The record of a run outlasts its reports, and goes only by --run or by "
    "time.\n\n" SELECTION_HELP "Examples:\n"
    "  symctl prune --older-than 30d --cache-size 1G\n"
    "  symctl prune --group v2-3f9c\n"
    "  symctl prune --program fuzz_png --keep 100 --dry-run";

static void read_command_line(struct options *options, int argc, char **argv)
{
    const struct option_row rows[] = {
        {"older-than", 0, "DURATION", "remove reports older than this, as in 30d",
         .seconds = &options->limits.seconds, .given = &options->prunes_reports},
        {"keep", 0, "COUNT", "keep at most COUNT reports", .number = &options->limits.count,
         .most = UINT32_MAX, .given = &options->prunes_reports},
        {"max-size", 0, "SIZE", "keep at most SIZE of reports, as in 500M",
         .bytes = &options->limits.bytes, .given = &options->prunes_reports},
        {"cache-size", 0, "SIZE", "shrink the cache to SIZE; 0 empties it",
         .bytes = &options->cache_size, .given = &options->prunes_cache},
        {"all", 0, NULL, "remove all reports, and empty the cache", .given = &options->all},
        {"dry-run", 0, NULL, "only say what would be removed", .given = &options->dry_run},
        {0}};
    selection_parse(&options->selection, help, rows, argc, argv);
    bool is_narrowed = !selection_is_all(&options->selection);
    if (options->all && (is_narrowed || options->prunes_reports || options->prunes_cache))
        command_line_fail("--all goes with no other option than --dry-run");
    if (!options->prunes_reports && (options->all || is_narrowed)) {
        options->limits.count = 0;
        options->prunes_reports = true;
    }
    options->prunes_cache |= options->all;
}

static double mebibytes(uint64_t bytes)
{
    return (double)bytes / (1024 * 1024);
}

struct pruning {
    struct view *view;
    const struct options *options;
    struct retention_removed removed;
    bool is_done;
};

/* A run that has yet to read a report needs it for its verdict. */
static bool may_remove(const void *context, const struct catalog_entry *entry)
{
    const struct view *view = context;
    return selection_matches(&view->selection, entry) && !pin_holds(&view->store, entry);
}

static int remove_reports(struct store *store, void *context)
{
    struct pruning *pruning = context;
    const struct options *options = pruning->options;
    struct retention_scope scope = {may_remove, pruning->view, options->dry_run};
    int error = store->is_bypassing ? store_stand_in(store) : 0;
    if (error == 0)
        error = retention_prune(store, &options->limits, &scope, &pruning->removed);
    pruning->is_done = error == 0;
    return error;
}

/* Pruning is the cure for a full disk, so it must work where the catalog cannot be written. The
 * next writer finds out what has gone. */
static int carry_out(struct store *store, struct pruning *pruning)
{
    if (*store->catalog.name && !pruning->options->dry_run) {
        int error = store_write(store, remove_reports, pruning);
        return pruning->is_done && (error == -ENOSPC || error == -EDQUOT) ? 0 : error;
    }
    int error = remove_reports(store, pruning);
    return store_heal(store) ? remove_reports(store, pruning) : error;
}

static int prune_reports(struct view *view, const struct options *options)
{
    view->selection = options->selection;
    int error = view_read(view);
    if (error < 0)
        return error;
    struct pruning pruning = {.view = view, .options = options};
    if ((error = carry_out(&view->store, &pruning)) < 0)
        return log_error(error, "cannot prune the reports in %s", view->paths.state);
    printf("Reports: %" PRIu64 " %s, %.1f MiB\n", pruning.removed.count,
           options->dry_run ? "would be removed" : "removed", mebibytes(pruning.removed.bytes));
    return 0;
}

/* A record says what its run saw, so a limit on reports or a choice among them leaves it. */
static bool may_remove_run(const struct options *options, const struct selection *selection,
                           const struct run_record *record)
{
    uint64_t end = record->ended ?: record->started, now = clock_real();
    if (selection_is_of_reports(selection) || !selection_matches_run(selection, record) ||
        record->started < selection->since || (selection->has_until && end >= selection->until))
        return false;
    if (options->limits.count == 0 && !selection_is_all(selection))
        return true;
    return end < now && (now - end) / MICROSECONDS_PER_SECOND >= options->limits.seconds;
}

static int prune_runs(struct view *view, const struct options *options)
{
    int error = view_read_runs(view);
    if (error < 0 || !view->runs.count)
        return error;
    AUTO_CLOSE int folder = run_files_open(view->paths.state);
    size_t count = 0;
    for (size_t i = 0; i < view->runs.count; i++) {
        const struct run_record *record = &view->runs.records[i];
        if (!may_remove_run(options, &view->selection, record))
            continue;
        if (!options->dry_run)
            error = folder < 0 ? folder : run_files_remove(folder, record->id);
        if (error < 0)
            return log_error(error, "cannot prune run %s in %s", record->id, view->paths.state);
        count++;
    }
    printf("Runs:    %zu %s, %zu kept\n", count, options->dry_run ? "would be removed" : "removed",
           view->runs.count - count);
    return 0;
}

static int prune_cache(const struct view *view, const struct options *options)
{
    AUTO_CACHE struct cache *cache = NULL;
    struct cache_usage usage = {0};
    int error = local_cache_open((struct cache_options){0}, &cache);
    if (error < 0)
        return error;
    error = options->dry_run ? cache_get_usage(cache, &usage)
                             : cache_prune(cache, options->cache_size, &usage);
    if (error < 0 && error != -ENOENT)
        return log_error(error, "cannot prune the cache in %s", view->paths.cache);
    if (options->dry_run)
        printf(
            "Cache:   about %.1f MiB would be removed\n",
            mebibytes(usage.bytes > options->cache_size ? usage.bytes - options->cache_size : 0));
    else
        printf("Cache:   %" PRIu64 " removed, %.1f MiB\n", usage.indexes, mebibytes(usage.bytes));
    return 0;
}

static int use_daemon_limits(struct options *options, const struct view *view)
{
    struct settings settings;
    int error = settings_load(&settings, view->paths.config, SETTINGS_OPTIONAL, NULL);
    options->limits = settings.retention;
    options->cache_size = settings.cache_bytes;
    options->prunes_reports = options->prunes_cache = true;
    return error;
}

int command_prune(int argc, char **argv)
{
    struct options options = {
        .limits = {.count = STORE_UNLIMITED, .bytes = STORE_UNLIMITED, .seconds = STORE_UNLIMITED}};
    AUTO_VIEW struct view view = {0};
    read_command_line(&options, argc, argv);
    int error = view_init(&view);
    if (error == 0 && !options.prunes_reports && !options.prunes_cache)
        error = use_daemon_limits(&options, &view);
    if (error == 0 && options.prunes_reports)
        error = prune_reports(&view, &options);
    if (error == 0 && options.prunes_reports)
        error = prune_runs(&view, &options);
    if (error == 0 && options.prunes_cache)
        error = prune_cache(&view, &options);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
