/* symctl export */
#include "client/cli/common/command.h"
#include "client/cli/export/export.h"
#include "client/cli/present/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

enum format {
    FORMAT_JSONL,
    FORMAT_SARIF,
    FORMAT_JUNIT,
    FORMAT_GITHUB,
    FORMAT_MARKDOWN,
    FORMAT_HTML,
    FORMAT_SUPPRESSIONS,
};

struct options {
    enum format format;
    const char *baseline, *source_root;
    uint64_t runs;
    unsigned sanitizer;
    bool has_sanitizer, with_runs;
    struct selection selection;
};

static const char help[] =
    "Write the reports to standard output in a format that CI systems or people read. Pending and "
    "spooled reports are waited for.\v" SELECTION_HELP "Examples:\n"
    "  symctl export --format sarif > symd.sarif\n"
    "  symctl export --format junit --baseline known-bugs.txt > symd.xml\n"
    "  symctl export --format markdown --baseline known-bugs.txt >> \"$GITHUB_STEP_SUMMARY\"\n"
    "  symctl export --format html --baseline known-bugs.txt > symd.html\n"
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

/* They come last, so an export that is cut short lacks its runs, and a gate misses them. */
static int print_runs(const struct view *view)
{
    for (size_t i = 0; i < view->runs.count; i++) {
        const struct run_record *record = &view->runs.records[i];
        if (selection_matches_run(&view->selection, record) &&
            json_print_line(run_record_to_json(record)) < 0)
            return log_error(-ENOMEM, "cannot export run %s", record->id);
    }
    return 0;
}

static int print_bugs(const struct export_job *job, const struct options *options)
{
    switch (options->format) {
    case FORMAT_SARIF:
        return export_sarif(job, options->source_root);
    case FORMAT_JUNIT:
        return export_junit(job);
    case FORMAT_GITHUB:
        return export_github(job);
    case FORMAT_MARKDOWN:
        return export_markdown(job);
    case FORMAT_HTML:
        return export_html(job);
    default:
        return export_suppressions(job, options->has_sanitizer ? (int)options->sanitizer : -1);
    }
}

/* A damaged report gives way to an earlier one of its bug, unless the bug has none left. */
static bool may_have_lost_a_bug(const struct view *view, const struct grouping *grouping)
{
    return view->met_damage && grouping->count < grouping->by_signature.count;
}

static int print(struct view *view, struct outcome_question question, const struct options *options)
{
    AUTO_GROUPING struct grouping grouping = {0};
    AUTO_CHECKOUT struct checkout checkout = {0};
    AUTO_OUTCOME struct outcome outcome = {0};
    struct export_job job = {&view->store,      &view->selection, &grouping,
                             question.baseline, &checkout,        &outcome};
    int error = checkout_init(&checkout, options->source_root);
    if (error == 0 && options->format != FORMAT_JSONL)
        error = grouping_read(&grouping, view);
    question.lacks_reports |= may_have_lost_a_bug(view, &grouping);
    if (error == 0)
        error = outcome_read(&outcome, view, &grouping, question);
    if (error < 0)
        return error;
    if (options->format == FORMAT_JSONL) {
        struct lines lines = {&job, 0};
        error = view_visit(view, UINT64_MAX, print_line, &lines);
        if (error == 0 && options->with_runs)
            error = print_runs(view);
        return error < 0 ? error : lines.error;
    }
    /* A suppression is made from a report's stack, which a pruned bug no longer has. */
    if (options->format != FORMAT_SUPPRESSIONS)
        outcome_add_pruned(&outcome, &grouping);
    error = bugs_examine(&grouping, &view->store, &checkout);
    return error < 0 ? error : print_bugs(&job, options);
}

int command_export(int argc, char **argv)
{
    struct options options = {0};
    const struct option_row rows[] = {
        {"format", 'f', "FORMAT",
         "jsonl (the default) for each report, or sarif, junit, github, markdown, html or "
         "suppressions for each bug",
         .choice = &options.format,
         .choices = (const char *[]){"jsonl", "sarif", "junit", "github", "markdown", "html",
                                     "suppressions", NULL}},
        {"baseline", 0, "FILE",
         "mark the bugs in FILE as known; jsonl leaves their reports out, and suppressions has "
         "only them",
         .single = &options.baseline},
        {"runs", 0, "N", "say so if there are fewer than N runs, as `gate` does",
         .number = &options.runs, .most = UINT32_MAX},
        {"with-runs", 0, NULL, "add the records of the runs to jsonl, for `import` and `gate`",
         .given = &options.with_runs},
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
    if (options.with_runs && options.format != FORMAT_JSONL)
        command_line_fail("--with-runs goes only with --format jsonl");
    AUTO_VIEW struct view view = {0};
    AUTO_BASELINE struct baseline baseline = {0};
    if (baseline_load(&baseline, options.baseline) < 0 || view_init(&view) < 0)
        return EXIT_FAILURE;
    view.selection = options.selection;
    /* A run that ends in between then still counts as unfinished. */
    if (view_read_runs(&view) < 0)
        return EXIT_FAILURE;
    bool is_whole = view_wait(&view, WIRE_SELECT_ID, "") == 0;
    struct outcome_question question = {&baseline, options.runs, !is_whole};
    if (view_read(&view) < 0 || baseline_match(&baseline, &view.store) < 0 ||
        print(&view, question, &options) < 0)
        return EXIT_FAILURE;
    return is_whole && !view.met_damage ? EXIT_SUCCESS : EXIT_FAILURE;
}
