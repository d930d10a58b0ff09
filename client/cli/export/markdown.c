/* A job's summary, in GitHub's Markdown.
 *
 * GitHub drops a summary of over 1 MiB whole. So each part has its share, and counts what it leaves
 * out. Text from programs is only ever written as code, the one place where GitHub finds no
 * markup, link, mention or emoji. */
#include <inttypes.h>

#include "client/cli/export/loaded_bug.h"
#include "client/cli/present/present.h"
#include "client/cli/stored/listing.h"
#include "lib/base/escape.h"
#include "lib/base/log.h"

/* A part takes no further item once the document has reached its size. One item has at most
 * 100,000 bytes, and a row much less, which leaves room for the parts that follow. */
enum {
    NEW_ROWS_END = 600 * 1000,
    DETAILS_END = 750 * 1000,
    KNOWN_ROWS_END = 900 * 1000,
    FIXED_END = 930 * 1000,
    RUNS_END = 980 * 1000,
};

enum {
    DETAILS_MAX = 50, /* bugs */
    RUNS_MAX = 100,
    TESTS_MAX = 3,
    CELL_MAX = 200,
    DOUBT_MAX = 1500,
    COMMAND_MAX = 4000,
    REPORT_MAX = 8000,
};

struct document {
    const struct export_job *job;
    struct buffer text;
};

/* Appends more backticks than the text has in a row, and at least `least`. */
static void add_fence(struct buffer *out, const char *text, size_t least)
{
    size_t size = least;
    while (*(text += strcspn(text, "`"))) {
        size_t run = strspn(text, "`");
        size = run >= size ? run + 1 : size;
        text += run;
    }
    while (size--)
        buffer_add_char(out, '`');
}

/* In a table a bar ends the cell even inside code, unless a backslash precedes it. */
static void add_code(struct buffer *out, const char *text, size_t limit, bool is_in_table)
{
    AUTO_BUFFER struct buffer shortened = {0};
    escape_shortened(&shortened, ESCAPE_LINE, text, limit, "...");
    const char *code = buffer_text(&shortened);
    if (!*code)
        return;
    const char *padding = strchr(code, '`') || *code == ' ' ? " " : "";
    add_fence(out, code, 1);
    buffer_add_text(out, padding);
    buffer_add_replaced(out, span_of(code), "|", is_in_table ? "\\|" : "|");
    buffer_add_text(out, padding);
    add_fence(out, code, 1);
}

/* The lines are escaped already. */
static void add_block(struct buffer *out, const char *language, const char *lines)
{
    add_fence(out, lines, 3);
    buffer_printf(out, "%s\n%s%s", language, lines, span_ends(span_of(lines), "\n") ? "" : "\n");
    add_fence(out, lines, 3);
    buffer_add_text(out, "\n\n");
}

static void add_name(struct buffer *out, const struct group *group, bool is_in_table)
{
    const char *kind = group_field(group, CATALOG_KIND);
    char name[PLAIN_NAME_SIZE];
    add_code(out, *kind ? kind : "report", CELL_MAX, is_in_table);
    if (*group_function(group)) {
        buffer_add_text(out, " in ");
        add_code(out, short_name(group_function(group), name), CELL_MAX, is_in_table);
    }
}

static void add_left_out(struct buffer *out, size_t count, const char *what, const char *command)
{
    if (count)
        buffer_printf(out, "\n%zu more %s are left out: `symctl %s` lists them.\n", count, what,
                      command);
}

static void add_row(struct document *document, const struct group *group)
{
    struct buffer *out = &document->text;
    AUTO_LOADED_BUG struct loaded_bug bug;
    loaded_bug_init(&bug, document->job, group);
    buffer_add_text(out, "| ");
    add_name(out, group, true);
    buffer_add_text(out, " | ");
    add_code(out, bug.place, CELL_MAX, true);
    buffer_printf(out, " | %" PRIu64 " | ", group->seen);
    add_code(out, group->signature, CELL_MAX, true);
    buffer_add_text(out, " |\n");
}

/* `count` is that of the bugs in this state. */
static void add_table(struct document *document, bool known, size_t count)
{
    const struct export_job *job = document->job;
    struct buffer *out = &document->text;
    if (!count)
        return;
    buffer_printf(out,
                  "\n### %s bugs\n\n| Bug | Location | Reports | Signature |\n|---|---|--:|---|\n",
                  known ? "Known" : "New");
    size_t end = known ? KNOWN_ROWS_END : NEW_ROWS_END;
    for (size_t i = 0; i < job->grouping->count && out->size < end; i++) {
        if (export_is_known(job, job->grouping->groups[i]) == known) {
            add_row(document, job->grouping->groups[i]);
            count--;
        }
    }
    add_left_out(out, count, known ? "known bugs" : "new bugs", "groups");
}

static void add_tests(struct buffer *out, const struct name_set *tests)
{
    for (size_t i = 0; i < tests->count && i < TESTS_MAX; i++) {
        buffer_add_text(out, i ? ", " : "Tests: ");
        add_code(out, tests->names[i], CELL_MAX, false);
    }
    if (tests->count > TESTS_MAX)
        buffer_printf(out, " and %s%zu more", tests->has_more ? "over " : "",
                      tests->count - TESTS_MAX);
    buffer_add_text(out, tests->count ? "\n\n" : "");
}

/* A part of a command would do something else, so a long one is left out whole. */
static void add_details(struct document *document, const struct group *group)
{
    struct buffer *out = &document->text;
    const struct store *store = document->job->store;
    AUTO_LOADED_BUG struct loaded_bug bug;
    AUTO_BUFFER struct buffer command = {0}, text = {0}, shortened = {0};
    loaded_bug_init(&bug, document->job, group);
    buffer_add_text(out, "\n#### ");
    add_name(out, group, false);
    buffer_add_text(out, *bug.place ? " at " : "");
    add_code(out, bug.place, CELL_MAX, false);
    buffer_add_text(out, "\n\n");
    add_tests(out, &group->tests);
    bug_add_command(group, store, &bug.report, &command);
    if (command.size && command.size <= COMMAND_MAX)
        add_block(out, "sh", buffer_text(&command));
    if (!bug.has_report ||
        present_stored(&text, store, group_field(group, CATALOG_ID), (struct presentation){0}) < 0)
        return;
    escape_shortened(&shortened, ESCAPE_LINES, buffer_text(&text), REPORT_MAX, "...");
    buffer_add_text(out, "<details><summary>The latest report</summary>\n\n");
    add_block(out, "text", buffer_text(&shortened));
    buffer_add_text(out, "</details>\n");
}

static void add_all_details(struct document *document)
{
    const struct export_job *job = document->job;
    size_t count = 0;
    for (size_t i = 0;
         i < job->grouping->count && count < DETAILS_MAX && document->text.size < DETAILS_END;
         i++) {
        if (!export_is_known(job, job->grouping->groups[i])) {
            add_details(document, job->grouping->groups[i]);
            count++;
        }
    }
    if (count < job->outcome->verdict.new_count)
        buffer_add_text(&document->text, "\n`symctl show SIGNATURE` has the other reports.\n");
}

static void add_fixed(struct buffer *out, const struct outcome *outcome)
{
    if (!outcome->fixed_count)
        return;
    buffer_add_text(out, "\n### Fixed bugs\n\n"
                         "`symctl baseline FILE --drop-fixed` takes them out of the baseline.\n\n");
    size_t count = 0;
    for (; count < outcome->fixed_count && out->size < FIXED_END; count++) {
        buffer_add_text(out, "- ");
        add_code(out, outcome->fixed[count], CELL_MAX, false);
        buffer_add_char(out, '\n');
    }
    add_left_out(out, outcome->fixed_count - count, "fixed bugs", "groups --baseline FILE");
}

static void add_runs(struct buffer *out, const struct chosen_runs *runs)
{
    if (!runs->count)
        return;
    buffer_add_text(out, "\n### Runs\n\n| Started | Command | Result | Watched | Reports |\n"
                         "|---|---|---|--:|--:|\n");
    size_t count = 0;
    for (; count < runs->count && count < RUNS_MAX && out->size < RUNS_END; count++) {
        const struct run_record *record = runs->records[runs->count - 1 - count];
        AUTO_BUFFER struct buffer state = {0};
        buffer_add_text(out, "| ");
        listing_add_time(out, record->started);
        buffer_add_text(out, " | ");
        add_code(out, record->command, CELL_MAX, true);
        buffer_printf(out, " | %s | %" PRIu64 " | %" PRIu64 " |\n",
                      outcome_run_state(record, &state), record->watched, record->reports);
    }
    add_left_out(out, runs->count - count, "runs", "runs");
}

int export_markdown(const struct export_job *job)
{
    const struct outcome *outcome = job->outcome;
    struct document document = {.job = job};
    struct buffer *out = &document.text;
    buffer_printf(out, "## symd\n\n**%s.** %s\n", outcome->headline, outcome->counts);
    for (size_t i = 0; i < outcome->doubt_count; i++) {
        buffer_add_text(out, i ? "> - " : "\n> [!WARNING]\n> Bugs may be missing:\n> - ");
        add_code(out, outcome->doubts[i], DOUBT_MAX, false);
        buffer_add_char(out, '\n');
    }
    add_table(&document, false, outcome->verdict.new_count);
    add_all_details(&document);
    add_table(&document, true, outcome->verdict.known_count);
    add_fixed(out, outcome);
    add_runs(out, outcome->runs);
    fputs(buffer_text(out), stdout);
    int error = out->failed ? log_error(-ENOMEM, "cannot write Markdown") : 0;
    buffer_deinit(out);
    return error;
}
