/* symctl export */
#include "client/cli/triage/export.h"
#include "client/cli/common/command.h"
#include "client/cli/common/options.h"
#include "client/cli/triage/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

enum format {
    FORMAT_JSONL,
    FORMAT_SARIF,
    FORMAT_JUNIT,
    FORMAT_SUPPRESSIONS,
};

enum {
    OPTION_BASELINE = 256,
    OPTION_SOURCE_ROOT,
    OPTION_SANITIZER,
};

struct options {
    enum format format;
    const char *baseline, *source_root;
    int sanitizer;
    struct selection selection;
};

static const struct argp_option option_table[] = {
    {"format", 'f', "FORMAT", 0,
     "jsonl (the default) for each report, or sarif, junit or suppressions for each bug", 0},
    {"baseline", OPTION_BASELINE, "FILE", 0,
     "mark the bugs in FILE as known; jsonl leaves their reports out, and suppressions has only "
     "them",
     0},
    {"source-root", OPTION_SOURCE_ROOT, "FOLDER", 0,
     "what SARIF's paths are relative to; by default the current folder", 0},
    {"sanitizer", OPTION_SANITIZER, "NAME", 0,
     "whose suppressions to write, if there are bugs of several: address, leak, thread or "
     "undefined",
     0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = &options->selection;
    else if (key == 'f')
        options->format =
            option_choose(state, "format", argument,
                          (const char *[]){"jsonl", "sarif", "junit", "suppressions", NULL});
    else if (key == OPTION_BASELINE)
        options->baseline = option_single(state, "baseline", argument, options->baseline);
    else if (key == OPTION_SOURCE_ROOT)
        options->source_root = argument;
    else if (key == OPTION_SANITIZER)
        options->sanitizer = (int)option_choose(state, "sanitizer", argument, suppression_runtimes);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .children = selection_children,
    .doc = "Write the reports to standard output in a format that CI systems read. Pending and "
           "spooled reports are waited for.\v" SELECTION_HELP "Examples:\n"
           "  symctl export --format sarif > symd.sarif\n"
           "  symctl export --format junit --baseline known-bugs.txt > symd.xml\n"
           "  symctl export --format suppressions --sanitizer thread > tsan.supp\n"
           "  symctl export --since 1h | gzip > reports.jsonl.gz",
};

struct lines {
    const struct export_job *job;
    int error; /* one report that cannot be read does not hold up the others */
};

static int print_line(void *context, const struct catalog_entry *entry)
{
    struct lines *lines = context;
    AUTO_BUFFER struct buffer json = {0};
    if (baseline_has(lines->job->baseline, entry->fields[CATALOG_SIGNATURE]))
        return 0;
    int error = present_stored_json(&json, lines->job->store, entry->fields[CATALOG_ID]);
    lines->error = error < 0 ? error : lines->error;
    return fputs(buffer_text(&json), stdout) == EOF ? -EIO : 0;
}

static int print(struct view *view, const struct baseline *baseline, const struct options *options)
{
    AUTO_GROUPING struct grouping grouping = {0};
    struct export_job job = {&view->store, &grouping, baseline};
    if (options->format == FORMAT_JSONL) {
        struct lines lines = {&job, 0};
        int error = view_visit(view, UINT64_MAX, print_line, &lines);
        return error < 0 ? error : lines.error;
    }
    int error = grouping_read(&grouping, view);
    if (error < 0)
        return error;
    if (options->format == FORMAT_SUPPRESSIONS)
        return export_suppressions(&job, options->sanitizer);
    return options->format == FORMAT_JUNIT ? export_junit(&job)
                                           : export_sarif(&job, options->source_root);
}

int command_export(int argc, char **argv)
{
    struct options options = {.source_root = ".", .sanitizer = -1};
    AUTO_VIEW struct view view = {0};
    AUTO_BASELINE struct baseline baseline = {0};
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) ||
        baseline_load(&baseline, options.baseline) < 0 || view_init(&view) < 0)
        return EXIT_FAILURE;
    view.selection = options.selection;
    bool is_whole = view_wait(&view, WIRE_SELECT_ID, "") == 0;
    return view_read(&view) == 0 && print(&view, &baseline, &options) == 0 && is_whole
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}
