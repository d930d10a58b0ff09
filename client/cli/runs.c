/* symctl runs */
#include <inttypes.h>

#include "client/cli/common/command.h"
#include "client/cli/stored/chosen_runs.h"
#include "client/cli/stored/listing.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

static const char help[] =
    "List the runs, oldest first, clean ones too.\vA row has the id, the start, the command's exit "
    "status, how many sanitized processes were heard, how many reports they made, the command, "
    "and why the run may have missed a finding.\n\n" SELECTION_TIME_HELP "\n\nExamples:\n"
    "  symctl runs -n 5\n"
    "  symctl runs --run last --format json | jq .watched";

static int print_row(const struct run_record *record)
{
    AUTO_BUFFER struct buffer line = {0};
    buffer_printf(&line, "%s  ", record->id);
    listing_add_time(&line, record->started);
    if (record->status == RUN_UNFINISHED)
        buffer_add_text(&line, "  unfinished");
    else
        buffer_printf(&line, "  status %-3d", record->status);
    buffer_printf(&line, "  %4" PRIu64 " watched  %4" PRIu64 " report%s  ", record->watched,
                  record->reports, record->reports == 1 ? " " : "s");
    escape_text(&line, ESCAPE_LINE, record->command);
    for (size_t i = 0; i < record->blind_count; i++)
        escape_format(&line, "  [blind: %s]", record->blind[i]);
    puts(buffer_text(&line));
    return line.failed ? -ENOMEM : 0;
}

int command_runs(int argc, char **argv)
{
    struct listing_options options = {.limit = UINT64_MAX};
    const struct option_row rows[] = {
        listing_format_option(&options.json),
        listing_limit_option(&options.limit, "only the newest COUNT runs"),
        {0}};
    selection_parse_runs(&options.selection, (struct command_line){.help = help, .options = rows},
                         argc, argv);
    AUTO_VIEW struct view view = {0};
    AUTO_CHOSEN_RUNS struct chosen_runs runs = {0};
    if (listing_open(&view, &options) < 0 || chosen_runs_read(&runs, &view, NULL) < 0)
        return EXIT_FAILURE;
    size_t first = runs.count > options.limit ? runs.count - (size_t)options.limit : 0;
    for (size_t i = first; i < runs.count; i++) {
        const struct run_record *record = runs.records[i];
        int error = options.json ? json_print_line(run_record_to_json(record)) : print_row(record);
        if (error < 0) {
            log_error(error, "cannot list run %s", record->id);
            return EXIT_FAILURE;
        }
    }
    return EXIT_SUCCESS;
}
