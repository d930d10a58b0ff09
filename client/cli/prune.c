/* symctl prune */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/config/settings.h"
#include "lib/local/local_cache.h"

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
    "limit they all go.\n\n" SELECTION_HELP "Examples:\n"
    "  symctl prune --older-than 30d --cache-size 1G\n"
    "  symctl prune --group v1-3f9c\n"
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

static int prune_reports(struct view *view, const struct options *options)
{
    struct retention_removed removed = {0};
    view->selection = options->selection;
    int error = view_read(view);
    if (error < 0)
        return error;
    struct store *store = &view->store;
    struct retention_scope scope = {selection_matches, &view->selection, options->dry_run};
    /* Pruning is the cure for a full disk, so it must work where the catalog cannot be written. The
     * next writer finds out what has gone. */
    bool takes_turn = *store->catalog.name && !options->dry_run;
    if (!takes_turn || (error = store_lock(store)) == 0) {
        error = retention_prune(store, &options->limits, &scope, &removed);
        int lost = takes_turn ? store_unlock(store) : 0;
        error = error ?: lost == -ENOSPC || lost == -EDQUOT ? 0 : lost;
    }
    if (error < 0)
        return log_error(error, "cannot prune the reports in %s", view->paths.state);
    printf("Reports: %" PRIu64 " %s, %.1f MiB\n", removed.count,
           options->dry_run ? "would be removed" : "removed", mebibytes(removed.bytes));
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
    if (error == 0 && options.prunes_cache)
        error = prune_cache(&view, &options);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
