/* symctl list */
#include <stdlib.h>

#include "client/cli/common/command.h"
#include "client/cli/triage/listing.h"

static const struct argp_option option_table[] = {
    LISTING_FORMAT_OPTION,
    {"limit", 'n', "COUNT", 0, "only the newest COUNT reports", 0},
    LISTING_WAIT_OPTION,
    {0},
};

static const struct argp parser = {
    .options = option_table,
    .parser = listing_parse_option,
    .children = selection_children,
    .doc = "List the stored reports, oldest first.\v" SELECTION_HELP "Examples:\n"
           "  symctl list -n 20\n"
           "  symctl list --since 2h --program 'test_*' --kind 'data race'\n"
           "  symctl list --format json | jq -r .title",
};

static int print(void *json, const struct catalog_entry *entry)
{
    return listing_print(entry, *(bool *)json);
}

int command_list(int argc, char **argv)
{
    struct listing_options options = {0};
    AUTO_VIEW struct view view = {0};
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) || listing_open(&view, &options) < 0 ||
        view_visit(&view, options.limit, print, &options.json) < 0)
        return EXIT_FAILURE;
    view_mention_spool(&view);
    return EXIT_SUCCESS;
}
