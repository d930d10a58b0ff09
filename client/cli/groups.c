/* symctl groups */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/triage/grouping.h"
#include "client/cli/triage/listing.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

enum {
    PROGRAM_WIDTH_MAX = 32 /* a longer name pushes its own row aside, and not all of them */
};

static const struct argp_option option_table[] = {
    LISTING_FORMAT_OPTION,
    {"limit", 'n', "COUNT", 0, "only the COUNT bugs with the most reports", 0},
    LISTING_WAIT_OPTION,
    {0},
};

static const struct argp parser = {
    .options = option_table,
    .parser = listing_parse_option,
    .children = selection_children,
    .doc = "List the bugs, the most frequent first: one row for all reports with the same "
           "signature.\vA row has the signature, the count, the first and last time, the program, "
           "the kind and the top frame.\n\n" SELECTION_HELP "Examples:\n"
           "  symctl groups --since 1d\n"
           "  symctl groups --run last > known-bugs.txt",
};

static int print_json(const struct group *group)
{
    /* clang-format off */
    return json_print_line(json_pack("{so sI so so so sI so so so so so ss}",
        "signature", json_text(group->signature),
        "count", (json_int_t)group->count,
        "first_seen", listing_json_time(group->first_seen),
        "last_seen", listing_json_time(group->last_seen),
        "program", json_text(group_field(group, CATALOG_PROGRAM)),
        "program_count", (json_int_t)group->program_count,
        "kind", json_text(group_field(group, CATALOG_KIND)),
        "tool", json_text(group_field(group, CATALOG_TOOL)),
        "title", json_text(group_field(group, CATALOG_TITLE)),
        "function", json_text(group_field(group, CATALOG_FUNCTION)),
        "position", json_text(group_field(group, CATALOG_POSITION)),
        "latest", group_field(group, CATALOG_ID)));
    /* clang-format on */
}

static void add_programs(struct buffer *out, const struct group *group)
{
    listing_add_program(out, group_field(group, CATALOG_PROGRAM));
    if (group->program_count > 1)
        buffer_printf(out, " +%zu", group->program_count - 1);
}

static int program_width(const struct grouping *grouping, size_t count)
{
    AUTO_BUFFER struct buffer text = {0};
    size_t width = strlen("PROGRAM");
    for (size_t i = 0; i < count; i++) {
        buffer_clear(&text);
        add_programs(&text, grouping->groups[i]);
        if (text.size > width && text.size <= PROGRAM_WIDTH_MAX)
            width = text.size;
    }
    return (int)width;
}

static int print_row(const struct group *group, int width)
{
    AUTO_BUFFER struct buffer line = {0}, programs = {0};
    escape_text(&line, ESCAPE_LINE, group->signature);
    buffer_printf(&line, "  %6" PRIu64 "  ", group->count);
    listing_add_time(&line, group->first_seen);
    buffer_add_text(&line, "  ");
    listing_add_time(&line, group->last_seen);
    add_programs(&programs, group);
    buffer_printf(&line, "  %-*s  ", width, buffer_text(&programs));
    group_add_headline(&line, group);
    puts(buffer_text(&line));
    return line.failed || programs.failed ? -ENOMEM : 0;
}

static int print(const struct grouping *grouping, const struct listing_options *options)
{
    size_t count = grouping->count < options->limit ? grouping->count : (size_t)options->limit;
    int width = program_width(grouping, count), error = 0;
    if (count && !options->json && isatty(STDOUT_FILENO))
        printf("%-19s  %6s  %-20s  %-20s  %-*s  BUG\n", "SIGNATURE", "COUNT", "FIRST SEEN",
               "LAST SEEN", width, "PROGRAM");
    for (size_t i = 0; i < count && error == 0; i++)
        error =
            options->json ? print_json(grouping->groups[i]) : print_row(grouping->groups[i], width);
    return error < 0 ? log_error(error, "cannot list the bugs") : 0;
}

int command_groups(int argc, char **argv)
{
    struct listing_options options = {0};
    AUTO_VIEW struct view view = {0};
    AUTO_GROUPING struct grouping grouping = {0};
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) || listing_open(&view, &options) < 0 ||
        grouping_read(&grouping, &view) < 0 || print(&grouping, &options) < 0)
        return EXIT_FAILURE;
    view_mention_spool(&view);
    return EXIT_SUCCESS;
}
