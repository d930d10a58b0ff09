/* symctl list */
#include <stdlib.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/listing.h"

static const char help[] = "List the stored reports, oldest first.\v" SELECTION_HELP "Examples:\n"
                           "  symctl list -n 20\n"
                           "  symctl list --since 2h --program 'test_*' --kind 'data race'\n"
                           "  symctl list --format json | jq -r .title";

static int print(void *json, const struct catalog_entry *entry)
{
    return listing_print(entry, *(bool *)json);
}

int command_list(int argc, char **argv)
{
    struct listing_options options = {.limit = UINT64_MAX};
    const struct option_row rows[] = {
        listing_format_option(&options.json),
        listing_limit_option(&options.limit, "only the newest COUNT reports"),
        listing_wait_option(&options.wait),
        {0}};
    selection_parse(&options.selection, help, rows, argc, argv);
    AUTO_VIEW struct view view = {0};
    if (listing_open(&view, &options) < 0 ||
        view_visit(&view, options.limit, print, &options.json) < 0)
        return EXIT_FAILURE;
    view_mention_spool(&view);
    return EXIT_SUCCESS;
}
