/* symctl prune */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/common/local_cache.h"
#include "client/cli/common/options.h"
#include "client/cli/triage/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/config/settings.h"

enum {
    OPTION_OLDER_THAN = 256,
    OPTION_KEEP,
    OPTION_MAX_SIZE,
    OPTION_CACHE_SIZE,
    OPTION_ALL,
    OPTION_DRY_RUN,
};

struct options {
    struct retention limits;
    uint64_t cache_size;
    bool prunes_reports, prunes_cache, all, dry_run;
    struct selection selection;
};

static const struct argp_option option_table[] = {
    {"older-than", OPTION_OLDER_THAN, "DURATION", 0, "remove reports older than this, as in 30d",
     0},
    {"keep", OPTION_KEEP, "COUNT", 0, "keep at most COUNT reports", 0},
    {"max-size", OPTION_MAX_SIZE, "SIZE", 0, "keep at most SIZE of reports, as in 500M", 0},
    {"cache-size", OPTION_CACHE_SIZE, "SIZE", 0, "shrink the cache to SIZE; 0 empties it", 0},
    {"all", OPTION_ALL, NULL, 0, "remove all reports, and empty the cache", 0},
    {"dry-run", OPTION_DRY_RUN, NULL, 0, "only say what would be removed", 0},
    {0},
};

static void settle(struct options *options, const struct argp_state *state)
{
    bool is_narrowed = !selection_is_all(&options->selection);
    if (options->all && (is_narrowed || options->prunes_reports || options->prunes_cache))
        argp_error(state, "--all goes with no other option than --dry-run");
    if (!options->prunes_reports && (options->all || is_narrowed)) {
        options->limits.count = 0;
        options->prunes_reports = true;
    }
    options->prunes_cache |= options->all;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->selection;
    else if (key == OPTION_OLDER_THAN)
        options->limits.seconds = option_duration(state, "older-than", argument);
    else if (key == OPTION_KEEP)
        options->limits.count = option_number(state, "keep", argument, UINT32_MAX);
    else if (key == OPTION_MAX_SIZE)
        options->limits.bytes = option_size(state, "max-size", argument);
    else if (key == OPTION_CACHE_SIZE)
        options->cache_size = option_size(state, "cache-size", argument);
    else if (key == OPTION_ALL)
        options->all = true;
    else if (key == OPTION_DRY_RUN)
        options->dry_run = true;
    else if (key == ARGP_KEY_END)
        settle(options, state);
    else
        return ARGP_ERR_UNKNOWN;
    options->prunes_reports |=
        key == OPTION_OLDER_THAN || key == OPTION_KEEP || key == OPTION_MAX_SIZE;
    options->prunes_cache |= key == OPTION_CACHE_SIZE;
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .children = selection_children,
    .doc = "Remove reports and cached indexes. With no option, apply the daemon's limits to both."
           "\vUnder --keep and --max-size, each bug gives up its older reports before any gives up "
           "its newest. Where reports are chosen, the limits apply to those alone, and with no "
           "limit they all go.\n\n" SELECTION_HELP "Examples:\n"
           "  symctl prune --older-than 30d --cache-size 1G\n"
           "  symctl prune --group v1-3f9c\n"
           "  symctl prune --program fuzz_png --keep 100 --dry-run",
};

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
    if (argp_parse(&parser, argc, argv, 0, NULL, &options))
        return EXIT_FAILURE;
    int error = view_init(&view);
    if (error == 0 && !options.prunes_reports && !options.prunes_cache)
        error = use_daemon_limits(&options, &view);
    if (error == 0 && options.prunes_reports)
        error = prune_reports(&view, &options);
    if (error == 0 && options.prunes_cache)
        error = prune_cache(&view, &options);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
