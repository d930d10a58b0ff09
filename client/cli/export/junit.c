/* JUnit XML: a failed test case for each bug. */
#include <inttypes.h>

#include "client/cli/export/export.h"
#include "client/cli/present/present.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/report/plain_name.h"

static void add_attribute(struct buffer *out, const char *name, const char *value)
{
    buffer_printf(out, " %s=\"", name);
    escape_text(out, ESCAPE_XML, value);
    buffer_add_char(out, '"');
}

/* CI systems follow a test by its name, which therefore has no line number. */
static void add_name(struct buffer *out, const struct group *group)
{
    const char *function = group_field(group, CATALOG_FUNCTION);
    char plain[PLAIN_NAME_SIZE];
    AUTO_BUFFER struct buffer name = {0};
    buffer_printf(&name, "%s%s%s (%s)", group_field(group, CATALOG_KIND), *function ? " in " : "",
                  plain_name(function, plain), group->signature);
    add_attribute(out, "name", buffer_text(&name));
    out->failed |= name.failed;
}

static int add_failure(struct buffer *out, const struct export_job *job, const struct group *group)
{
    AUTO_BUFFER struct buffer text = {0};
    int error = present_stored(&text, job->store, group_field(group, CATALOG_ID),
                               (struct presentation){.with_cause = true});
    buffer_add_text(out, "      <failure");
    add_attribute(out, "type", group_field(group, CATALOG_KIND));
    add_attribute(out, "message", group_field(group, CATALOG_TITLE));
    buffer_add_char(out, '>');
    for (size_t i = 0; i < group->tests.count; i++) {
        buffer_add_text(out, "Test: ");
        escape_text(out, ESCAPE_XML, group->tests.names[i]);
        buffer_add_char(out, '\n');
    }
    buffer_printf(out, "Reports: %" PRIu64 ". The latest is %s:\n\n", group->seen,
                  group_field(group, CATALOG_ID));
    for (struct span rest = buffer_span(&text), line; span_take_line(&rest, &line);) {
        line = span_without_line_ending(line);
        escape_bytes(out, ESCAPE_XML, line.at, span_size(line));
        buffer_add_char(out, '\n');
    }
    buffer_add_text(out, "</failure>\n");
    return error;
}

static int print_case(const struct export_job *job, const struct group *group)
{
    AUTO_BUFFER struct buffer out = {0};
    const char *program = file_base_name(group_field(group, CATALOG_PROGRAM));
    int error = 0;
    buffer_add_text(&out, "    <testcase");
    add_attribute(&out, "classname", *program ? program : "symd");
    add_name(&out, group);
    buffer_add_text(&out, " time=\"0\">\n");
    if (baseline_has(job->baseline, group->signature))
        buffer_add_text(&out, "      <skipped message=\"in the baseline\"/>\n");
    else
        error = add_failure(&out, job, group);
    buffer_add_text(&out, "    </testcase>\n");
    fputs(buffer_text(&out), stdout);
    return out.failed ? log_error(-ENOMEM, "cannot write JUnit XML") : error;
}

int export_junit(const struct export_job *job)
{
    const struct grouping *grouping = job->grouping;
    size_t known = 0, tests = grouping->count ? grouping->count : 1;
    for (size_t i = 0; i < grouping->count; i++)
        known += baseline_has(job->baseline, grouping->groups[i]->signature);
    printf("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
           "<testsuites name=\"symd\" tests=\"%zu\" failures=\"%zu\" errors=\"0\">\n"
           "  <testsuite name=\"symd\" tests=\"%zu\" failures=\"%zu\" errors=\"0\""
           " skipped=\"%zu\" time=\"0\">\n",
           tests, grouping->count - known, tests, grouping->count - known, known);
    /* Some CI systems take a file with no test for a failure. */
    if (!grouping->count)
        puts("    <testcase classname=\"symd\" name=\"no reports\" time=\"0\"/>");
    int error = 0;
    for (size_t i = 0; i < grouping->count; i++)
        error = print_case(job, grouping->groups[i]) ?: error;
    puts("  </testsuite>\n</testsuites>");
    return error;
}
