/* symctl export */
#include "client/cli/common/command.h"
#include "client/cli/export/export.h"
#include "client/cli/present/present.h"
#include "client/cli/stored/review.h"
#include "lib/base/command_line.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

static const char *const format_names[] = {"jsonl",    "sarif", "junit",        "github",
                                           "markdown", "html",  "suppressions", NULL};

/* In the same order. jsonl has reports, and not bugs. */
static int (*const bug_printers[])(const struct export_job *job) = {
    NULL,        export_sarif,       export_junit, export_github, export_markdown,
    export_html, export_suppressions};

struct options {
    unsigned format;
    const char *baseline, *source_root;
    uint64_t runs;
    unsigned sanitizer;
    bool with_runs;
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

static int print_line(void *context, const struct catalog_entry *entry)
{
    const struct export_job *job = context;
    AUTO_BUFFER struct buffer json = {0};
    if (baseline_accepts(job->baseline, entry->fields[CATALOG_SIGNATURE],
                         span_of(entry->fields[CATALOG_ALLOCATIONS])))
        return 0;
    struct presentation how = {.as_json = true};
    export_note_result(job, present_stored(&json, job->store, entry->fields[CATALOG_ID], how));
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

static int print(struct review *review, const struct outcome *outcome,
                 const struct options *options, bool *has_failed)
{
    struct view *view = &review->view;
    AUTO_CHECKOUT struct checkout checkout = {0};
    struct export_job job = {&view->store,         &view->selection,   &review->bugs,
                             &review->baseline,    &checkout,          outcome,
                             options->source_root, options->sanitizer, has_failed};
    int error = checkout_init(&checkout, options->source_root);
    if (error < 0)
        return error;
    if (!bug_printers[options->format]) {
        error = view_visit(view, UINT64_MAX, print_line, &job);
        return error == 0 && options->with_runs ? print_runs(view) : error;
    }
    /* A suppression is made from a report's stack, which a pruned bug no longer has. */
    if (bug_printers[options->format] != export_suppressions)
        chosen_runs_list_pruned(&review->runs, &review->bugs);
    error = bugs_examine(&review->bugs, &view->store, &checkout);
    return error < 0 ? error : bug_printers[options->format](&job);
}

int command_export(int argc, char **argv)
{
    struct options options = {.sanitizer = EXPORT_ANY_RUNTIME};
    const struct option_row rows[] = {
        {"format", 'f', "FORMAT",
         "jsonl (the default) for each report, or sarif, junit, github, markdown, html or "
         "suppressions for each bug",
         .choice = &options.format, .choices = format_names},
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
         .choice = &options.sanitizer, .choices = suppression_runtimes},
        {0}};
    selection_parse(&options.selection, help, rows, argc, argv);
    bool is_of_bugs = bug_printers[options.format];
    if (options.with_runs && is_of_bugs)
        command_line_fail("--with-runs goes only with --format jsonl");
    AUTO_REVIEW struct review review = {0};
    if (baseline_load(&review.baseline, options.baseline) < 0 ||
        review_read(&review, &options.selection, is_of_bugs) < 0)
        return EXIT_FAILURE;
    struct outcome outcome = {0};
    bool has_failed = review.has_pending;
    int error = outcome_read(&outcome, &review, options.runs);
    if (error == 0)
        error = print(&review, &outcome, &options, &has_failed);
    arena_deinit(&outcome.arena);
    return error < 0 || has_failed || review.view.met_damage ? EXIT_FAILURE : EXIT_SUCCESS;
}
