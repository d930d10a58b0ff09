/* SARIF 2.1.0: a rule for each kind, and a result for each bug.
 *
 * GitHub refuses a whole file that has over 25,000 results, or takes over 10 MB in gzip. So the
 * results are compressed as they are made, only to be measured. When room gets short they lose
 * their details, and when there is none the rest are left out. */
#define ZLIB_CONST
#include <zlib.h>

#include "client/cli/export/fitting.h"
#include "client/cli/export/loaded_bug.h"
#include "client/cli/export/sarif_result.h"
#include "lib/base/cleanup.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "proto/places.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"

enum {
    RESULTS_MAX = 25000,
    /* The margin is for what zlib has not given out yet, and for other compressors. */
    PACKED_MAX = 9 * 1000 * 1000,
    /* So much is kept for each result that is still to come. */
    PACKED_RESULT_SIZE = 200,
    /* Readers hold the whole text in memory, however well it packs. */
    DETAILED_TEXT_MAX = 64 * 1000 * 1000,
    TEXT_MAX = 256 * 1000 * 1000,
};

struct document {
    const struct export_job *job;
    struct sarif sarif;
    json_t *rules, *rule_numbers; /* the second by id */
    size_t count;
    z_stream packer;
};

static void measure(z_stream *packer, const struct buffer *text)
{
    uint8_t packed[16 * 1024];
    packer->next_in = (const uint8_t *)text->data;
    packer->avail_in = (unsigned)text->size;
    do {
        packer->next_out = packed;
        packer->avail_out = sizeof packed;
    } while (deflate(packer, Z_NO_FLUSH) == Z_OK && packer->avail_in);
}

/* At worst, a text does not shrink at all. */
static bool has_room(const struct document *document, size_t size, bool for_details)
{
    size_t all = document->job->grouping->count;
    size_t to_come = (all < RESULTS_MAX ? all : RESULTS_MAX) - document->count;
    size_t kept = for_details ? to_come * PACKED_RESULT_SIZE : 0;
    return to_come && document->packer.total_out + size + kept <= PACKED_MAX &&
           document->packer.total_in + size <= (for_details ? DETAILED_TEXT_MAX : TEXT_MAX);
}

/* Returns the rule's number. */
static json_t *add_rule(struct document *document, json_t *rule)
{
    const char *id = json_text_at(rule, "id");
    if (!json_object_get(document->rule_numbers, id)) {
        json_t *number = json_integer((json_int_t)json_array_size(document->rules));
        sarif_set(&document->sarif, document->rule_numbers, id, number);
        sarif_append(&document->sarif, document->rules, json_incref(rule));
        AUTO_BUFFER struct buffer text = {0};
        json_add_dumped(&text, rule, JSON_ENSURE_ASCII);
        measure(&document->packer, &text);
    }
    return json_incref(json_object_get(document->rule_numbers, id));
}

/* Leaves the item empty if it does not fit. */
static void try_result(struct document *document, const struct group *group,
                       const struct report *report, bool with_details, struct buffer *item)
{
    struct sarif *sarif = &document->sarif;
    const struct baseline *baseline = document->job->baseline;
    AUTO_JSON json_t *rule = sarif_rule(group);
    AUTO_JSON json_t *result = sarif_result(sarif, group, report, with_details);
    sarif_set(sarif, result, "ruleId", json_incref(json_object_get(rule, "id")));
    sarif_set(sarif, result, "ruleIndex", add_rule(document, rule));
    if (baseline->path)
        sarif_set(sarif, result, "baselineState",
                  json_string(export_is_known(document->job, group) ? "unchanged" : "new"));
    json_add_dumped(item, result, JSON_ENSURE_ASCII);
    if (!has_room(document, item->size, with_details))
        buffer_deinit(item);
}

/* A bug whose report cannot be read is still a result, without its stacks. */
static void write_result(void *context, const struct group *group, struct buffer *item)
{
    struct document *document = context;
    if (!has_room(document, 0, false))
        return;
    AUTO_LOADED_BUG struct loaded_bug bug;
    loaded_bug_init(&bug, document->job, group);
    if (has_room(document, 0, true))
        try_result(document, group, &bug.report, true, item);
    if (!item->size)
        try_result(document, group, &bug.report, false, item);
    measure(&document->packer, item);
    document->count++;
}

static void notify(struct sarif *sarif, json_t *notices, const char *level, const char *text)
{
    sarif_append(sarif, notices,
                 json_pack("{ss so}", "level", level, "message", sarif_message(text)));
}

static void note_left_out(struct sarif *sarif, json_t *notices, const struct export_body *body)
{
    size_t left_out = body->new_left_out + body->known_left_out;
    if (!left_out && !sarif->has_left_out)
        return;
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, "to stay within GitHub's limits on SARIF, ");
    if (left_out)
        buffer_printf(&text, "%zu bugs are left out, %zu of them new", left_out,
                      body->new_left_out);
    if (sarif->has_left_out)
        buffer_printf(&text, "%ssome results lack the details that their leftOut counts",
                      left_out ? ", and " : "");
    buffer_add_text(&text, ": `symctl groups` and `symctl show` have all");
    log_message("%s", buffer_text(&text));
    notify(sarif, notices, "warning", buffer_text(&text));
}

/* A tool that did not succeed has not shown that the bugs which it lacks are gone. */
static void add_invocation(struct sarif *sarif, json_t *run, const struct export_body *body)
{
    const struct outcome *outcome = sarif->job->outcome;
    AUTO_JSON json_t *notices = json_array();
    for (size_t i = 0; i < outcome->doubt_count; i++)
        notify(sarif, notices, "error", outcome->doubts[i]);
    note_left_out(sarif, notices, body);
    if (json_array_size(notices))
        sarif_set(sarif, run, "invocations",
                  json_pack("[{sb sO}]", "executionSuccessful", !outcome->doubt_count,
                            "toolExecutionNotifications", notices));
}

static int print_document(struct document *document)
{
    struct export_body body = {0};
    int error = export_fit(document->job, write_result, document, ",\n", &body);
    /* clang-format off */
    AUTO_JSON json_t *run = json_pack("{s{s{ss ss sO}} s{s{so}} ss}",
        "tool", "driver", "name", "symd", "version", SYMD_VERSION, "rules", document->rules,
        "originalUriBaseIds", SARIF_ROOT_ID, "uri", sarif_root_uri(&document->sarif),
        "columnKind", "unicodeCodePoints");
    /* clang-format on */
    add_invocation(&document->sarif, run, &body);
    AUTO_BUFFER struct buffer head = {0};
    json_add_dumped(&head, run, JSON_ENSURE_ASCII | JSON_EMBED);
    printf("{\"version\": \"2.1.0\", \"$schema\": \"" SCHEMA
           "\", \"runs\": [{%s, \"results\": [\n%s]}]}\n",
           buffer_text(&head), buffer_text(&body.text));
    buffer_deinit(&body.text);
    return document->sarif.failed || head.failed ? log_error(-ENOMEM, "cannot write SARIF") : error;
}

int export_sarif(const struct export_job *job)
{
    const char *source_root = job->source_root ?: ".";
    /* The sources may have been built on another machine, in a folder that this one lacks. */
    AUTO_FREE char *real = realpath(source_root, NULL);
    if (!real && *source_root != '/')
        return log_error(negative_errno(), "cannot find the source root %s", source_root);
    AUTO_BUFFER struct buffer root = {0};
    checkout_add_clean_path(&root, real ? real : source_root);
    AUTO_JSON json_t *rules = json_array();
    AUTO_JSON json_t *rule_numbers = json_object();
    struct document document = {.job = job,
                                .sarif = {.job = job, .root = buffer_text(&root)},
                                .rules = rules,
                                .rule_numbers = rule_numbers};
    if (root.failed || deflateInit(&document.packer, Z_BEST_SPEED) != Z_OK)
        return log_error(-ENOMEM, "cannot write SARIF");
    int error = print_document(&document);
    deflateEnd(&document.packer);
    source_files_deinit(&document.sarif.sources);
    return error;
}
