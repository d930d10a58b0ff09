/* One page with no outside parts: page/page.html, with its {{marks}} filled in.
 *
 * The verdict is plain HTML. The rest is JSON, from which page/page.js makes only what is looked
 * at. When the page gets large the bugs lose their reports' texts, then their other details, and
 * then the rest are left out. */
#include "client/cli/export/fitting.h"
#include "client/cli/export/html_bug.h"
#include "client/cli/export/html_chart.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"

/* Declares a text that the assembler takes from a file. mk/build-page.mk has the dependencies. */
#define EMBED(name, file)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"client/cli/export/page/" file "\"\n"       \
            ".byte 0\n.popsection");                                                               \
    extern const char(name)[] __attribute__((visibility("hidden")))

EMBED(page_template, "page.html");
EMBED(page_style, "page.css");
EMBED(page_script, "page.js");

enum {
    WITH_TEXT_SIZE_MAX = 2 * 1000 * 1000,
    DETAILED_SIZE_MAX = 24 * 1000 * 1000,
    BUGS_SIZE_MAX = 40 * 1000 * 1000,
    FIXED_MAX = 10000,
    RUNS_MAX = 200,
    COMMAND_MAX = 300,
};

struct document {
    struct html_bugs bugs;
    size_t size;
};

/* Takes over the value. With no "<" in it, no text can end the script element that holds it. */
static void add_json(struct buffer *out, json_t *value)
{
    AUTO_BUFFER struct buffer text = {0};
    json_add_dumped(&text, value, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_ENCODE_ANY);
    json_decref(value);
    out->failed |= text.failed;
    buffer_add_replaced(out, buffer_span(&text), "<", "\\u003c");
}

static void write_bug(void *context, const struct group *group, struct buffer *item)
{
    struct document *document = context;
    struct html_bugs *bugs = &document->bugs;
    size_t size = document->size + bugs->shared_size;
    if (size > BUGS_SIZE_MAX)
        return;
    AUTO_LOADED_BUG struct loaded_bug bug;
    loaded_bug_init(&bug, bugs->job, group);
    json_t *row = html_row(bugs, group, &bug);
    json_t *details =
        size < DETAILED_SIZE_MAX
            ? html_details(bugs, group, &bug, size < WITH_TEXT_SIZE_MAX)
            : json_pack("{s[s]}", "notes", "The page had no room for more: symctl show has all.");
    item->failed |= json_object_set_new(row, "details", details) < 0;
    add_json(item, row);
    document->size += item->size;
}

static const char *tone_of_run(const struct run_record *record)
{
    if (!run_record_is_whole(record))
        return "doubtful";
    return record->status ? "failed" : "passed";
}

/* The newest come first. */
static json_t *describe_runs(const struct chosen_runs *runs)
{
    json_t *list = json_array();
    for (size_t i = 0; i < runs->count && i < RUNS_MAX; i++) {
        const struct run_record *record = runs->records[runs->count - 1 - i];
        AUTO_BUFFER struct buffer state = {0};
        /* clang-format off */
        json_array_append_new(list, json_pack("{ss so ss ss sI sI sI}",
            "id", record->id,
            "command", json_shortened(ESCAPE_LINE, record->command, COMMAND_MAX, "..."),
            "state", outcome_run_state(record, &state),
            "tone", tone_of_run(record),
            "started", (json_int_t)(record->started / MICROSECONDS_PER_SECOND),
            "watched", (json_int_t)record->watched,
            "reports", (json_int_t)record->reports));
        /* clang-format on */
    }
    return list;
}

static int add_data(struct buffer *out, const struct export_job *job)
{
    const struct outcome *outcome = job->outcome;
    struct document document = {0};
    html_bugs_init(&document.bugs, job);
    struct export_body body = {0};
    int error = export_fit(job, write_bug, &document, ",\n", &body);
    buffer_add_text(out, "{\"shared\":");
    add_json(out, json_incref(document.bugs.shared));
    html_bugs_deinit(&document.bugs);
    buffer_add_text(out, ",\n\"bugs\":[\n");
    buffer_add(out, body.text.data, body.text.size);
    buffer_deinit(&body.text);

    json_t *fixed = json_array();
    for (size_t i = 0; i < outcome->fixed_count && i < FIXED_MAX; i++)
        json_array_append_new(fixed, json_text(outcome->fixed[i]));
    size_t left_out =
        body.new_left_out + body.known_left_out + outcome->fixed_count - json_array_size(fixed);
    if (left_out)
        log_message("%zu bugs do not fit in the page: `symctl groups` lists them", left_out);
    buffer_printf(out, "],\n\"bugsLeftOut\":%zu,\"runCount\":%zu,\"fixed\":", left_out,
                  outcome->runs->count);
    add_json(out, fixed);
    buffer_add_text(out, ",\n\"runs\":");
    add_json(out, describe_runs(outcome->runs));
    buffer_add_text(out, ",\n\"chart\":");
    json_t *chart = html_chart(job);
    add_json(out, chart ? chart : json_null());
    buffer_add_char(out, '}');
    return error;
}

static const char *tone_of(const struct outcome *outcome)
{
    if (outcome->verdict.status == GATE_IN_DOUBT)
        return "doubtful";
    return outcome->verdict.status == GATE_PASSED ? "passed" : "failed";
}

static void add_doubts(struct buffer *out, const struct outcome *outcome)
{
    if (!outcome->doubt_count)
        return;
    buffer_add_text(out, "<div id=\"doubts\"><strong>Why bugs may be missing:</strong><ul>");
    for (size_t i = 0; i < outcome->doubt_count; i++) {
        buffer_add_text(out, "<li>");
        escape_text(out, ESCAPE_XML, outcome->doubts[i]);
        buffer_add_text(out, "</li>");
    }
    buffer_add_text(out, "</ul></div>");
}

int export_html(const struct export_job *job)
{
    AUTO_BUFFER struct buffer data = {0}, doubts = {0};
    int error = add_data(&data, job);
    add_doubts(&doubts, job->outcome);
    if (data.failed || doubts.failed)
        return log_error(-ENOMEM, "cannot write the page");
    const struct {
        const char *mark, *text;
    } parts[] = {
        {"headline}}", job->outcome->headline},
        {"counts}}", job->outcome->counts},
        {"tone}}", tone_of(job->outcome)},
        {"doubts}}", buffer_text(&doubts)},
        {"data}}", buffer_text(&data)},
        {"style}}", page_style},
        {"script}}", page_script},
    };
    for (struct span rest = span_of(page_template); !span_is_empty(rest);) {
        struct span plain = span_before(rest, "{{");
        fwrite(plain.at, 1, span_size(plain), stdout);
        if (!span_skip_past(&rest, "{{"))
            break;
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            if (span_skip(&rest, parts[i].mark))
                fputs(parts[i].text, stdout);
    }
    return error;
}
