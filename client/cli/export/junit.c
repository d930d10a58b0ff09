/* JUnit XML: a failed test case for each bug.
 *
 * libxml2 refuses a text of over 10,000,000 bytes, and GitLab a file of over 30 MB. Attributes come
 * from the catalog, whose fields are short. */
#include <inttypes.h>

#include "client/cli/export/fitting.h"
#include "client/cli/export/loaded_bug.h"
#include "client/cli/present/present.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/report/plain_name.h"

enum {
    CASES_SIZE_MAX = 28 * 1000 * 1000,
    /* The failures share this equally. */
    TEXTS_SIZE_MAX = 16 * 1000 * 1000,
    TEXT_SIZE_MAX = 1000 * 1000,
};

struct document {
    const struct export_job *job;
    size_t size, text_limit;
    bool has_cut;
};

static void add_attribute(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " %s=\"", name);
    escape_text(out, ESCAPE_XML, value);
    buffer_add_char(out, '"');
}

/* CI systems follow a test by its name, which therefore has no line number. */
static void add_name(struct buffer *out, const struct group *group)
{
    const char *function = group_function(group);
    char plain[PLAIN_NAME_SIZE];
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s%s%s (%s)", group_field(group, CATALOG_KIND), *function ? " in " : "",
                  plain_name(function, plain), group->signature);
    add_attribute(out, "name", buffer_text(&name));
    out->failed |= name.failed;
}

/* Readers link to the file, and some annotate the line. */
static void add_location(struct buffer *out, const struct export_job *job,
                         const struct group *group)
{
    AUTO_LOADED_BUG struct loaded_bug bug;
    loaded_bug_init(&bug, job, group);
    if (!bug.file)
        return;
    add_attribute(out, "file", bug.file);
    buffer_printf(out, " line=\"%" PRIu32 "\"", bug.line);
}

/* Escaped lines lose their middle, since a report ends with its summary and its command. */
static void add_lines(struct document *document, struct buffer *out, const struct buffer *lines,
                      size_t limit)
{
    struct span all = buffer_span(lines);
    out->failed |= lines->failed;
    if (span_size(all) <= limit) {
        buffer_add_span(out, all);
        return;
    }
    const char *last = span_find_last(span_between(all.at, all.at + limit / 2), "\n");
    struct span head = span_between(all.at, last ? last + 1 : all.at);
    struct span tail = span_between(all.end - (limit - span_size(head)) - 1, all.end);
    span_skip_past(&tail, "\n");
    buffer_add_span(out, head);
    buffer_printf(out, "[%zu bytes are left out]\n", (size_t)(tail.at - head.end));
    buffer_add_span(out, tail);
    document->has_cut = true;
}

static void add_failure(struct document *document, struct buffer *out, const struct group *group)
{
    AUTO_BUFFER struct buffer text = {0}, tests = {0}, lines = {0};
    AUTO_REPORT struct report cause = report_empty();
    struct presentation how = {.with_cause = true};
    if (bug_load_cause(group, document->job->store, &cause))
        how.cause = &cause;
    int error = present_stored(&text, document->job->store, group_field(group, CATALOG_ID), how);
    export_note_result(document->job, error);
    for (size_t i = 0; i < group->tests.count; i++) {
        buffer_add_text(&tests, "Test: ");
        escape_text(&tests, ESCAPE_XML, group->tests.names[i]);
        buffer_add_char(&tests, '\n');
    }
    for (struct span rest = buffer_span(&text), line; span_take_line(&rest, &line);) {
        line = span_without_line_ending(line);
        escape_bytes(&lines, ESCAPE_XML, line.at, span_size(line));
        buffer_add_char(&lines, '\n');
    }
    buffer_add_text(out, "      <failure");
    add_attribute(out, "type", group_field(group, CATALOG_KIND));
    add_attribute(out, "message", group_field(group, CATALOG_TITLE));
    buffer_add_char(out, '>');
    size_t tests_limit = document->text_limit / 4;
    add_lines(document, out, &tests, tests_limit);
    buffer_printf(out, "Reports: %" PRIu64 ". ", group->seen);
    if (error == STORE_REMOVED)
        buffer_add_text(out, "They have been pruned.\n");
    else
        buffer_printf(out, "The latest is %s:\n\n", group_field(group, CATALOG_ID));
    add_lines(document, out, &lines,
              document->text_limit - (tests.size < tests_limit ? tests.size : tests_limit));
    buffer_add_text(out, "</failure>\n");
}

static void write_case(void *context, const struct group *group, struct buffer *out)
{
    struct document *document = context;
    const char *program = file_base_name(group_field(group, CATALOG_PROGRAM));
    buffer_add_text(out, "    <testcase");
    add_attribute(out, "classname", *program ? program : "symd");
    add_name(out, group);
    bool is_known = export_is_known(document->job, group);
    if (!is_known)
        add_location(out, document->job, group);
    buffer_add_text(out, " time=\"0\">\n");
    if (is_known)
        buffer_add_text(out, "      <skipped message=\"in the baseline\"/>\n");
    else
        add_failure(document, out, group);
    buffer_add_text(out, "    </testcase>\n");
    document->size += out->size;
    if (document->size > CASES_SIZE_MAX)
        buffer_deinit(out);
}

/* One case stands for all the bugs of a sort that are left out. */
static void add_rest(struct buffer *out, size_t count, const char *sort, const char *outcome)
{
    if (!count)
        return;
    buffer_printf(
        out,
        "    <testcase classname=\"symd\" name=\"more %s bugs\" time=\"0\">\n"
        "      <%s message=\"%zu more %s bugs are left out: symctl groups lists them\"/>\n"
        "    </testcase>\n",
        sort, outcome, count, sort);
    log_message("to keep the JUnit file under 30 MB, %zu %s bugs are left out: `symctl groups` "
                "lists them",
                count, sort);
}

/* An error says that a test could not give its verdict. One case has all the reasons. */
static void add_doubts(struct buffer *out, const struct outcome *outcome)
{
    buffer_add_text(out,
                    "    <testcase classname=\"symd\" name=\"all runs were heard to their end\""
                    " time=\"0\">\n      <error");
    add_attribute(out, "message", outcome->doubts[0]);
    buffer_add_text(out, ">Bugs may be missing:\n");
    for (size_t i = 0; i < outcome->doubt_count; i++) {
        escape_text(out, ESCAPE_XML, outcome->doubts[i]);
        buffer_add_char(out, '\n');
    }
    buffer_add_text(out, "</error>\n    </testcase>\n");
}

int export_junit(const struct export_job *job)
{
    const struct grouping *grouping = job->grouping;
    size_t skipped = 0;
    for (size_t i = 0; i < grouping->count; i++)
        skipped += export_is_known(job, grouping->groups[i]);
    size_t failures = grouping->count - skipped, share = TEXTS_SIZE_MAX / (failures + 1);
    struct document document = {.job = job,
                                .text_limit = share < TEXT_SIZE_MAX ? share : TEXT_SIZE_MAX};
    struct export_body body = {0};
    int error = export_fit(job, write_case, &document, "", &body);
    if (document.has_cut)
        log_message("for JUnit's readers, reports of over %zu bytes have their middles left out: "
                    "`symctl show` has them whole",
                    document.text_limit);
    add_rest(&body.text, body.new_left_out, "new", "failure");
    add_rest(&body.text, body.known_left_out, "known", "skipped");
    failures -= body.new_left_out ? body.new_left_out - 1 : 0;
    skipped -= body.known_left_out ? body.known_left_out - 1 : 0;
    size_t errors = job->outcome->doubt_count > 0, tests = failures + skipped + errors;
    if (errors)
        add_doubts(&body.text, job->outcome);
    /* Some CI systems take a file with no test for a failure. */
    if (!tests) {
        buffer_add_text(&body.text,
                        "    <testcase classname=\"symd\" name=\"no reports\" time=\"0\"/>\n");
        tests = 1;
    }
    printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
           "<testsuites name=\"symd\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\">\n"
           "  <testsuite name=\"symd\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\""
           " skipped=\"%zu\" time=\"0\">\n%s  </testsuite>\n</testsuites>\n",
           tests, failures, errors, tests, failures, errors, skipped, buffer_text(&body.text));
    if (body.text.failed && error == 0)
        error = log_error(-ENOMEM, "cannot write JUnit XML");
    buffer_deinit(&body.text);
    return error;
}
