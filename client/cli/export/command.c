/* symctl export */
#include "client/cli/common/command.h"
#include "client/cli/export/export.h"
#include "client/cli/present/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/log.h"

enum format {
    FORMAT_JSONL,
    FORMAT_SARIF,
    FORMAT_JUNIT,
    FORMAT_SUPPRESSIONS,
};

struct options {
    enum format format;
    const char *baseline, *source_root;
    unsigned sanitizer;
    bool has_sanitizer;
    struct selection selection;
};

static const char help[] =
    "Write the reports to standard output in a format that CI systems read. Pending and "
    "spooled reports are waited for.\v" SELECTION_HELP "Examples:\n"
    "  symctl export --format sarif > symd.sarif\n"
    "  symctl export --format junit --baseline known-bugs.txt > symd.xml\n"
    "  symctl export --format suppressions --sanitizer thread > tsan.supp\n"
    "  symctl export --since 1h | gzip > reports.jsonl.gz";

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
    if (error < 0 && error != STORE_REMOVED)
        lines->error = error;
    return fputs(buffer_text(&json), stdout) == EOF ? -EIO : 0;
}

static int print(struct view *view, const struct baseline *baseline, const struct options *options)
{
    AUTO_GROUPING struct grouping grouping = {0};
    AUTO_CHECKOUT struct checkout checkout = {0};
    struct export_job job = {&view->store, &grouping, baseline, &checkout};
    if (options->format == FORMAT_JSONL) {
        struct lines lines = {&job, 0};
        int error = view_visit(view, UINT64_MAX, print_line, &lines);
        return error < 0 ? error : lines.error;
    }
    int error = checkout_init(&checkout, options->source_root);
    if (error == 0)
        error = grouping_read(&grouping, view);
    if (error == 0)
        error = bugs_examine(&grouping, &view->store, &checkout);
    if (error < 0)
        return error;
    if (options->format == FORMAT_SUPPRESSIONS)
        return export_suppressions(&job, options->has_sanitizer ? (int)options->sanitizer : -1);
    return options->format == FORMAT_JUNIT ? export_junit(&job)
                                           : export_sarif(&job, options->source_root);
}

int command_export(int argc, char **argv)
{
    struct options options = {0};
    const struct option_row rows[] = {
        {"format", 'f', "FORMAT",
         "jsonl (the default) for each report, or sarif, junit or suppressions for each bug",
         .choice = &options.format,
         .choices = (const char *[]){"jsonl", "sarif", "junit", "suppressions", NULL}},
        {"baseline", 0, "FILE",
         "mark the bugs in FILE as known; jsonl leaves their reports out, and suppressions has "
         "only them",
         .single = &options.baseline},
        {"source-root", 0, "FOLDER",
         "the checkout, which paths are relative to; by default the Git work tree around the "
         "current folder, or for SARIF that folder itself",
         .text = &options.source_root},
        {"sanitizer", 0, "NAME",
         "whose suppressions to write, if there are bugs of several: address, leak, thread or "
         "undefined",
         .choice = &options.sanitizer, .choices = suppression_runtimes,
         .given = &options.has_sanitizer},
        {0}};
    selection_parse(&options.selection, help, rows, argc, argv);
    AUTO_VIEW struct view view = {0};
    AUTO_BASELINE struct baseline baseline = {0};
    if (baseline_load(&baseline, options.baseline) < 0 || view_init(&view) < 0)
        return EXIT_FAILURE;
    view.selection = options.selection;
    bool is_whole = view_wait(&view, WIRE_SELECT_ID, "") == 0;
    if (view_read(&view) < 0 || print(&view, &baseline, &options) < 0)
        return EXIT_FAILURE;
    return is_whole && !view.met_damage ? EXIT_SUCCESS : EXIT_FAILURE;
}
