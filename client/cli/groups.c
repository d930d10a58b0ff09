/* symctl groups */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/baseline.h"
#include "client/cli/stored/bug.h"
#include "client/cli/stored/chosen_runs.h"
#include "client/cli/stored/listing.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

enum {
    PROGRAM_WIDTH_MAX = 32, /* a longer name pushes its own row aside, and not all of them */
    TIME_WIDTH = 20,
};

static const char help[] =
    "List the bugs, the gravest first and then the most frequent: one row for all reports with the "
    "same "
    "signature.\vA row has the signature, the number of stored reports, the first and last "
    "time, the program, the kind, the top frame, the first release, the hosts, the tests and the "
    "smallest "
    "input.\n\n" SELECTION_HELP "Examples:\n"
    "  symctl groups --since 1d\n"
    "  symctl groups --new-in 1.4\n"
    "  symctl groups --run last > known-bugs.txt\n"
    "  symctl groups --run last --baseline known-bugs.txt";

static const char *state_of(const struct group *group, const struct baseline *baseline)
{
    return !group->seen ? "fixed" : baseline_knows(baseline, group) ? "known" : "new";
}

static int print_json(const struct group *group, const struct baseline *baseline)
{
    json_t *object = group_json(group);
    if (baseline->path)
        json_object_set_new(object, "state", json_string(state_of(group, baseline)));
    if (group->merged.count)
        json_object_set_new(object, "signatures", name_set_json(&group->merged));
    return json_print_line(object);
}

static void add_programs(struct buffer *out, const struct group *group)
{
    listing_add_program(out, group_field(group, CATALOG_PROGRAM));
    if (group->programs.count > 1)
        buffer_printf(out, " +%zu", group->programs.count - 1);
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

static void add_time(struct buffer *line, uint64_t microseconds)
{
    buffer_add_text(line, "  ");
    if (microseconds && microseconds != UINT64_MAX)
        listing_add_time(line, microseconds);
    else
        buffer_printf(line, "%-*s", TIME_WIDTH, "-");
}

static int print_row(const struct group *group, const struct baseline *baseline, int width,
                     bool is_for_file)
{
    AUTO_BUFFER struct buffer line = {0}, programs = {0};
    escape_text(&line, ESCAPE_LINE, group->signature);
    if (baseline->path)
        buffer_printf(&line, "  %-5s", state_of(group, baseline));
    buffer_printf(&line, "  %6" PRIu64, group->count);
    add_time(&line, group->first_seen);
    add_time(&line, group->last_seen);
    add_programs(&programs, group);
    buffer_printf(&line, "  %-*s  ", width, buffer_text(&programs));
    group_add_headline(&line, group);
    if (group->merged.count > 1)
        buffer_printf(&line, "  [%zu signatures]", group->merged.count);
    if (group->total != group->count)
        buffer_printf(&line, "  [%" PRIu64 " in all]", group->total);
    if (is_for_file)
        group_add_allocations(&line, group);
    group_add_spread(&line, group);
    group_add_causes(&line, group);
    puts(buffer_text(&line));
    return line.failed || programs.failed ? -ENOMEM : 0;
}

static int print(const struct grouping *grouping, const struct baseline *baseline,
                 const struct listing_options *options)
{
    size_t count = grouping->count < options->limit ? grouping->count : (size_t)options->limit;
    int width = program_width(grouping, count), error = grouping->arena.failed ? -ENOMEM : 0;
    bool is_terminal = isatty(STDOUT_FILENO);
    if (count && !options->json && is_terminal)
        printf("%-19s  %s%6s  %-*s  %-*s  %-*s  BUG\n", "SIGNATURE",
               baseline->path ? "STATE  " : "", "COUNT", TIME_WIDTH, "FIRST SEEN", TIME_WIDTH,
               "LAST SEEN", width, "PROGRAM");
    for (size_t i = 0; i < count && error == 0; i++)
        error = options->json ? print_json(grouping->groups[i], baseline)
                              : print_row(grouping->groups[i], baseline, width, !is_terminal);
    return error < 0 ? log_error(error, "cannot list the bugs") : 0;
}

/* A run that did not hear all, or a report that cannot be read, may hide a bug. */
static void add_fixed(struct grouping *grouping, const struct baseline *baseline,
                      const struct chosen_runs *runs, const struct view *view)
{
    if (!chosen_runs_are_whole(runs)) {
        log_message("no bug is called fixed, since a run was blind or did not finish: see `symctl "
                    "runs`, and choose another with --run");
        return;
    }
    for (size_t i = 0; i < baseline->count && !runs->has_unread_report; i++) {
        const char *signature = baseline->listed[i];
        struct group *group = grouping_get(grouping, signature);
        if (group && !chosen_runs_find_bug(runs, grouping, signature) &&
            text_starts(signature, view->selection.group))
            grouping_list(grouping, group);
    }
}

static void keep_new_in(struct grouping *grouping, const char *pattern)
{
    size_t kept = 0;
    for (size_t i = 0; i < grouping->count; i++) {
        const char *first = sightings_first_release(&grouping->groups[i]->releases);
        if (first && selection_fits(pattern, first))
            grouping->groups[kept++] = grouping->groups[i];
    }
    grouping->count = kept;
}

int command_groups(int argc, char **argv)
{
    struct listing_options options = {.limit = UINT64_MAX};
    const char *baseline_path = NULL, *new_in = NULL;
    bool by_frame = false;
    const struct option_row rows[] = {
        listing_format_option(&options.json),
        listing_limit_option(&options.limit, "only the first COUNT bugs"),
        listing_wait_option(&options.wait),
        {"baseline", 0, "FILE",
         "mark each bug as new or known, and add those of FILE that were not seen as fixed",
         .single = &baseline_path},
        {"new-in", 0, "PATTERN", "only the bugs that came with this release", .single = &new_in},
        {"by", 0, "WHAT",
         "signature (the default), or frame for one row for all bugs with the same top function",
         .is_second_choice = &by_frame, .choices = (const char *[]){"signature", "frame", NULL}},
        {0}};
    selection_parse(&options.selection, help, rows, argc, argv);
    if (baseline_path && by_frame)
        command_line_fail("a baseline has signatures, so --baseline does not go with --by frame");
    AUTO_VIEW struct view view = {0};
    AUTO_GROUPING struct grouping grouping = {0};
    AUTO_BASELINE struct baseline baseline = {0};
    if (baseline_load(&baseline, baseline_path) < 0 || listing_open(&view, &options) < 0 ||
        grouping_read(&grouping, &view) < 0 || bugs_examine(&grouping, &view.store, NULL) < 0 ||
        baseline_match(&baseline, &view.store) < 0 ||
        (by_frame && grouping_merge_by_frame(&grouping) < 0))
        return EXIT_FAILURE;
    AUTO_CHOSEN_RUNS struct chosen_runs runs = {0};
    if (baseline_path && chosen_runs_read(&runs, &view, &grouping) < 0)
        return EXIT_FAILURE;
    chosen_runs_list_pruned(&runs, &grouping);
    if (baseline.count)
        add_fixed(&grouping, &baseline, &runs, &view);
    if (new_in)
        keep_new_in(&grouping, new_in);
    if (print(&grouping, &baseline, &options) < 0)
        return EXIT_FAILURE;
    view_mention_spool(&view);
    return EXIT_SUCCESS;
}
