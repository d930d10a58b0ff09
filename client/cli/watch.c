/* symctl watch */
#include <poll.h>

#include "client/cli/common/command.h"
#include "client/cli/present/present.h"
#include "client/cli/stored/listing.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/store/follower.h"

enum {
    INTERVAL_MS = 100,
};

struct watch {
    struct listing_options options;
    bool full;
    struct view view;
    struct follower follower;
    bool is_catching_up; /* with the reports from before its start */
    bool failed;
};

static const char help[] = "Print each new report, also one that is only counted. With --since, "
                           "start with those stored before."
                           "\v" SELECTION_HELP "Examples:\n"
                           "  symctl watch --program server --full\n"
                           "  symctl watch --format json | jq --unbuffered -r .signature";

static int print_whole(const struct watch *watch, const char *id)
{
    AUTO_BUFFER struct buffer text = {0};
    struct presentation how = present_default(STDOUT_FILENO);
    how.as_json = watch->options.json;
    int error = present_stored(&text, &watch->follower.store, id, how);
    fputs(buffer_text(&text), stdout);
    return error;
}

static int print(void *context, const struct catalog_entry *entry)
{
    struct watch *watch = context;
    bool is_stored = entry->state == CATALOG_STORED;
    if (!watch->options.limit || (!is_stored && watch->is_catching_up) ||
        !selection_matches(&watch->view.selection, entry))
        return 0;
    watch->options.limit--;
    int error = STORE_REMOVED;
    if (watch->full && is_stored)
        error = print_whole(watch, entry->fields[CATALOG_ID]);
    if (error == STORE_REMOVED)
        error = listing_print(entry, watch->options.json);
    watch->failed |= error < 0;
    return 0;
}

/* The pause ends early if the output's reader has gone, as after `| head -1`. */
static void follow(struct watch *watch)
{
    watch->is_catching_up = watch->view.selection.has_since;
    do {
        watch->failed |= follower_poll(&watch->follower, print, watch) < 0;
        watch->is_catching_up = false;
    } while (fflush(stdout) == 0 && !ferror(stdout) && watch->options.limit &&
             poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, INTERVAL_MS) <= 0);
}

int command_watch(int argc, char **argv)
{
    struct watch watch = {.options.limit = UINT64_MAX};
    const struct option_row rows[] = {
        listing_format_option(&watch.options.json),
        {"full", 0, NULL, "print each report whole, as `show` does", .given = &watch.full},
        listing_limit_option(&watch.options.limit, "exit after COUNT reports"),
        {0}};
    selection_parse(&watch.options.selection, help, rows, argc, argv);
    int error = listing_open(&watch.view, &watch.options);
    catalog_close(&watch.view.store.catalog);
    if (error == 0) {
        error = follower_init(&watch.follower, watch.view.paths.state, false);
        if (error == 0 && !watch.view.selection.has_since)
            error = follower_skip(&watch.follower);
        if (error == 0) {
            log_message("watching %s", watch.view.paths.state);
            follow(&watch);
        }
        follower_deinit(&watch.follower);
    }
    view_deinit(&watch.view);
    return error < 0 || watch.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
