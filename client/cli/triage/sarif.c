/* SARIF 2.1.0: a rule for each kind, and a result for each bug. Section numbers are the
 * specification's. */
#include <ctype.h>

#include "client/cli/triage/export.h"
#include "client/cli/triage/listing.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/escape.h"
#include "daemon/base/json.h"
#include "daemon/base/log.h"
#include "daemon/report/signature.h"
#include "proto/places.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"

struct sarif {
    const struct export *export;
    json_t *rules, *results;
    json_t *rule_numbers; /* by id */
    bool failed;
};

static void set(struct sarif *sarif, json_t *object, const char *key, json_t *value)
{
    sarif->failed |= json_object_set_new(object, key, value) < 0;
}

static void append(struct sarif *sarif, json_t *list, json_t *value)
{
    sarif->failed |= json_array_append_new(list, value) < 0;
}

static json_t *string_of(struct buffer *text)
{
    const char *terminated = buffer_text(text);
    return text->failed ? NULL : json_string(terminated);
}

static json_t *one_line(const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    escape_text(&line, ESCAPE_LINE, text);
    return string_of(&line);
}

/* Braces would be placeholders (3.11.5), and "[text](target)" a link (3.11.6). */
static json_t *message(const char *text)
{
    AUTO_BUFFER struct buffer line = {0}, literal = {0};
    escape_text(&line, ESCAPE_LINE, text);
    bool has_link = strstr(buffer_text(&line), "](");
    for (const char *at = buffer_text(&line); *at; at++) {
        if (*at == '{' || *at == '}')
            buffer_add_char(&literal, *at);
        else if (has_link && strchr("[]\\", *at))
            buffer_add_char(&literal, '\\');
        buffer_add_char(&literal, *at);
    }
    return line.failed ? NULL : json_pack("{so}", "text", string_of(&literal));
}

/* A URI has no "." or ".." in it (3.10.2), and compilers leave many. */
static void add_clean_path(struct buffer *out, const char *path)
{
    while (*(path += strspn(path, "/"))) {
        size_t length = strcspn(path, "/");
        if (length == 2 && memcmp(path, "..", 2) == 0) {
            const char *slash = out->size ? memrchr(out->data, '/', out->size) : NULL;
            out->size = slash ? (size_t)(slash - out->data) : 0;
        } else if (length != 1 || *path != '.') {
            buffer_add_char(out, '/');
            buffer_add(out, path, length);
        }
        path += length;
    }
}

static json_t *uri(const char *before, const char *path, const char *after)
{
    AUTO_BUFFER struct buffer text = {0};
    buffer_add_text(&text, before);
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        buffer_printf(&text, isalnum(*at) || strchr("/-._~+", *at) ? "%c" : "%%%02X", *at);
    buffer_add_text(&text, after);
    return string_of(&text);
}

/* CI systems find a file only by its path within the checkout. */
static json_t *artifact(const struct sarif *sarif, const char *file)
{
    const char *root = sarif->export->source_root;
    AUTO_BUFFER struct buffer clean = {0};
    if (*file != '/')
        add_clean_path(&clean, root);
    add_clean_path(&clean, file);
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    /* A build in a linked folder records the link, which the root no longer has. */
    AUTO_FREE char *real = realpath(buffer_text(&clean), NULL);
    const char *paths[] = {buffer_text(&clean), real ? real : ""};
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (strncmp(paths[i], root, length) == 0 && paths[i][length] == '/')
            return json_pack("{so ss}", "uri", uri("", paths[i] + length + 1, ""), "uriBaseId",
                             ROOT_ID);
    return clean.failed ? NULL : json_pack("{so}", "uri", uri("file://", paths[0], ""));
}

static json_t *physical_location(struct sarif *sarif, const struct source_frame *source)
{
    json_t *physical = json_pack("{so}", "artifactLocation", artifact(sarif, source->file));
    if (source->line) {
        json_t *region = json_pack("{sI}", "startLine", (json_int_t)source->line);
        if (source->column)
            set(sarif, region, "startColumn", json_integer(source->column));
        set(sarif, physical, "region", region);
    }
    return physical;
}

/* Code without a source file has its module and its offset in that. */
static json_t *location(struct sarif *sarif, const struct report *report, struct report_place place)
{
    const struct report_frame *frame = place.frame;
    const struct report_module *module =
        frame && frame->module != REPORT_NO_MODULE ? &report->modules[frame->module] : NULL;
    json_t *object = json_object();
    if (place.source && place.source->file)
        set(sarif, object, "physicalLocation", physical_location(sarif, place.source));
    else if (module && *module->file.path)
        set(sarif, object, "physicalLocation",
            json_pack("{so s{sI}}", "artifactLocation", artifact(sarif, module->file.path),
                      "address", "absoluteAddress",
                      (json_int_t)((frame->lookup_pc - module->bias) & INT64_MAX)));
    if (place.source && place.source->function)
        set(sarif, object, "logicalLocations",
            json_pack("[{so ss}]", "fullyQualifiedName", one_line(place.source->function), "kind",
                      "function"));
    return object;
}

/* The number keeps two stacks from being equal, which the schema forbids. */
static json_t *describe_stack(struct sarif *sarif, const struct report *report, size_t number)
{
    const struct report_stack *stack = &report->stacks[number];
    json_t *frames = json_array();
    for (struct stack_walk walk = stack_walk_start(report, stack); stack_walk_next(&walk);) {
        json_t *frame = json_pack("{so}", "location", location(sarif, report, walk.place));
        if (walk.place.frame->module != REPORT_NO_MODULE)
            set(sarif, frame, "module",
                one_line(report->modules[walk.place.frame->module].file.path));
        append(sarif, frames, frame);
    }
    return json_pack("{so so s{sI}}", "message", message(*stack->title ? stack->title : "Stack"),
                     "frames", frames, "properties", "number", (json_int_t)number);
}

static void add_places(struct sarif *sarif, json_t *result, const struct report *report)
{
    struct source_frame named;
    struct report_place top = report_top_place(report);
    AUTO_BUFFER struct buffer file = {0};
    if (!top.frame && report_named_position(report, &file, &named))
        top.source = &named;
    if (top.frame || top.source)
        set(sarif, result, "locations", json_pack("[o]", location(sarif, report, top)));
    json_t *stacks = json_array();
    for (size_t i = 0; i < report->stack_count; i++)
        append(sarif, stacks, describe_stack(sarif, report, i));
    set(sarif, result, "stacks", stacks);
}

static void add_rule(struct sarif *sarif, json_t *result, const char *kind)
{
    AUTO_BUFFER struct buffer id = {0};
    for (const char *at = *kind ? kind : "report"; *at; at++)
        buffer_add(&id, isalnum((unsigned char)*at) || *at == '_' ? at : "-", 1);
    const json_t *known = json_object_get(sarif->rule_numbers, buffer_text(&id));
    json_int_t number =
        known ? json_integer_value(known) : (json_int_t)json_array_size(sarif->rules);
    if (!known) {
        set(sarif, sarif->rule_numbers, buffer_text(&id), json_integer(number));
        append(sarif, sarif->rules,
               json_pack("{so so}", "id", string_of(&id), "shortDescription",
                         message(*kind ? kind : "report")));
    }
    set(sarif, result, "ruleId", string_of(&id));
    set(sarif, result, "ruleIndex", json_integer(number));
}

static json_t *describe_bug(const struct group *group)
{
    const char *function = group_field(group, CATALOG_FUNCTION),
               *title = group_field(group, CATALOG_TITLE);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", *title ? title : "Report", *function ? " in " : "", function);
    /* clang-format off */
    return text.failed ? NULL : json_pack("{ss so sI s{so} s{so so} s{so so ss}}",
        "level", "error",
        "message", message(buffer_text(&text)),
        "occurrenceCount", (json_int_t)group->count,
        "partialFingerprints", "symdSignature/v1", one_line(group->signature),
        "provenance",
            "firstDetectionTimeUtc", listing_json_time(group->first_seen),
            "lastDetectionTimeUtc", listing_json_time(group->last_seen),
        "properties",
            "program", one_line(group_field(group, CATALOG_PROGRAM)),
            "tool", one_line(group_field(group, CATALOG_TOOL)),
            "report", group_field(group, CATALOG_ID));
    /* clang-format on */
}

/* A bug whose report cannot be read is still a result, without its places. */
static int add_result(struct sarif *sarif, const struct group *group)
{
    const struct export *export = sarif->export;
    json_t *result = describe_bug(group);
    add_rule(sarif, result, group_field(group, CATALOG_KIND));
    if (export->baseline->path)
        set(sarif, result, "baselineState",
            json_string(baseline_has(export->baseline, group->signature) ? "unchanged" : "new"));
    AUTO_REPORT struct report report;
    report_init(&report);
    int error = store_load(export->store, group_field(group, CATALOG_ID), REPORT_FINISHED, &report);
    if (error == 0)
        add_places(sarif, result, &report);
    append(sarif, sarif->results, result);
    return error;
}

int export_sarif(const struct export *export)
{
    AUTO_JSON json_t *rule_numbers = json_object();
    struct sarif sarif = {export, json_array(), json_array(), rule_numbers, false};
    int error = 0;
    for (size_t i = 0; i < export->grouping->count; i++) {
        int result = add_result(&sarif, export->grouping->groups[i]);
        error = error ? error : result;
    }
    const char *root = export->source_root;
    /* clang-format off */
    AUTO_JSON json_t *log = json_pack("{ss ss s[{s{s{ss ss so}} s{s{so}} ss so}]}",
        "version", "2.1.0",
        "$schema", SCHEMA,
        "runs",
            "tool", "driver", "name", "symd", "version", SYMD_VERSION, "rules", sarif.rules,
            "originalUriBaseIds", ROOT_ID, "uri", uri("file://", root, root[1] ? "/" : ""),
            "columnKind", "unicodeCodePoints",
            "results", sarif.results);
    /* clang-format on */
    if (sarif.failed || json_print_line(json_incref(log)) < 0)
        return log_error(-ENOMEM, "cannot write SARIF");
    return error;
}
