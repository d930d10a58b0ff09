/* SARIF 2.1.0: a rule for each kind, and a result for each bug. Section numbers are the
 * specification's. */
#include <ctype.h>

#include "client/cli/export/export.h"
#include "client/cli/stored/listing.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/base/log.h"
#include "lib/report/origin.h"
#include "lib/report/reproduce.h"
#include "proto/places.h"

#define SCHEMA                                                                                     \
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
#define ROOT_ID "SRCROOT"
#define UNKNOWN_PROGRAM "unknown-program"

struct sarif {
    const struct export_job *job;
    const char *root;     /* of the sources: absolute, and with no slash at its end */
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

/* What follows the folder in the path, or NULL. */
static const char *below(const char *folder, const char *path)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && path[length] == '/' ? path + length + 1 : NULL;
}

/* CI systems find a file only by its path within the checkout. */
static json_t *artifact(const struct sarif *sarif, const char *file)
{
    AUTO_BUFFER struct buffer clean = {0};
    if (*file != '/')
        add_clean_path(&clean, sarif->root);
    add_clean_path(&clean, file);
    const char *path = buffer_text(&clean), *relative = below(sarif->root, path);
    /* A build in a linked folder records the link, which the root no longer has. */
    AUTO_FREE char *real = relative ? NULL : realpath(path, NULL);
    if (real)
        relative = below(sarif->root, real);
    if (relative)
        return json_pack("{so ss}", "uri", uri("", relative, ""), "uriBaseId", ROOT_ID);
    return clean.failed ? NULL : json_pack("{so}", "uri", uri("file://", path, ""));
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

/* GitHub refuses a whole file if one result has no physical location, so the program stands in. */
static json_t *main_location(struct sarif *sarif, const struct report *report, const char *program)
{
    json_t *object = location(sarif, report, report->top);
    struct source_frame start = {.file = *program ? program : UNKNOWN_PROGRAM, .line = 1};
    if (!json_object_get(object, "physicalLocation"))
        set(sarif, object, "physicalLocation", physical_location(sarif, &start));
    return object;
}

static void add_details(struct sarif *sarif, json_t *result, const struct report *report)
{
    AUTO_BUFFER struct buffer command = {0};
    report_add_command(report, &command);
    if (command.size)
        set(sarif, json_object_get(result, "properties"), "command", string_of(&command));
    json_t *stacks = json_array();
    for (size_t i = 0; i < report->stack_count; i++)
        append(sarif, stacks, describe_stack(sarif, report, i));
    set(sarif, result, "stacks", stacks);
}

static const char *kind_of(const struct group *group)
{
    return *group_field(group, CATALOG_KIND) ? group_field(group, CATALOG_KIND) : "report";
}

static const char *rule_id(const struct group *group, char id[CATALOG_FIELD_MAX])
{
    char *end = id;
    for (const char *at = kind_of(group); *at; at++)
        *end++ = (char)(isalnum((unsigned char)*at) || *at == '_' ? *at : '-');
    *end = '\0';
    return id;
}

static json_t *describe_rules(struct sarif *sarif)
{
    const struct grouping *grouping = sarif->job->grouping;
    json_t *rules = json_array();
    for (size_t i = 0; i < grouping->count; i++) {
        char id[CATALOG_FIELD_MAX];
        if (json_object_get(sarif->rule_numbers, rule_id(grouping->groups[i], id)))
            continue;
        set(sarif, sarif->rule_numbers, id, json_integer((json_int_t)json_array_size(rules)));
        append(sarif, rules,
               json_pack("{ss so}", "id", id, "shortDescription",
                         message(kind_of(grouping->groups[i]))));
    }
    return rules;
}

static json_t *describe_bug(const struct group *group)
{
    const char *function = group_field(group, CATALOG_FUNCTION),
               *title = group_field(group, CATALOG_TITLE);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", *title ? title : "Report", *function ? " in " : "", function);
    /* clang-format off */
    return text.failed ? NULL : json_pack("{ss so sI s{so} s{so so} s{so so ss so so}}",
        "level", "error",
        "message", message(buffer_text(&text)),
        "occurrenceCount", (json_int_t)group->seen,
        "partialFingerprints", "symdSignature/v1", one_line(group->signature),
        "provenance",
            "firstDetectionTimeUtc", listing_json_time(group->first_seen),
            "lastDetectionTimeUtc", listing_json_time(group->last_seen),
        "properties",
            "program", one_line(group_field(group, CATALOG_PROGRAM)),
            "tool", one_line(group_field(group, CATALOG_TOOL)),
            "report", group_field(group, CATALOG_ID),
            "tests", name_set_json(&group->tests),
            "input", json_text(group->input));
    /* clang-format on */
}

static void print(struct sarif *sarif, const char *before, const json_t *value, size_t flags)
{
    AUTO_FREE char *text = json_dumps(value, JSON_ENSURE_ASCII | flags);
    sarif->failed |= !text;
    printf("%s%s", before, text ?: "");
}

/* A bug whose report cannot be read is still a result, without its stacks. */
static int print_result(struct sarif *sarif, const char *before, const struct group *group)
{
    const struct export_job *job = sarif->job;
    char id[CATALOG_FIELD_MAX];
    AUTO_JSON json_t *result = describe_bug(group);
    set(sarif, result, "ruleId", json_string(rule_id(group, id)));
    set(sarif, result, "ruleIndex", json_incref(json_object_get(sarif->rule_numbers, id)));
    if (job->baseline->path)
        set(sarif, result, "baselineState",
            json_string(baseline_has(job->baseline, group->signature) ? "unchanged" : "new"));
    AUTO_REPORT struct report report = report_empty();
    int error = store_load(job->store, group_field(group, CATALOG_ID), REPORT_FINISHED, &report);
    if (error == 0)
        add_details(sarif, result, &report);
    else
        report_deinit(&report);
    set(sarif, result, "locations",
        json_pack("[o]", main_location(sarif, &report, group_field(group, CATALOG_PROGRAM))));
    print(sarif, before, result, 0);
    return error;
}

int export_sarif(const struct export_job *job, const char *source_root)
{
    /* The sources may have been built on another machine, in a folder that this one lacks. */
    AUTO_FREE char *real = realpath(source_root, NULL);
    if (!real && *source_root != '/')
        return log_error(negative_errno(), "cannot find the source root %s", source_root);
    AUTO_BUFFER struct buffer root = {0};
    add_clean_path(&root, real ?: source_root);
    AUTO_JSON json_t *rule_numbers = json_object();
    struct sarif sarif = {job, buffer_text(&root), rule_numbers, root.failed};
    /* clang-format off */
    AUTO_JSON json_t *run = json_pack("{s{s{ss ss so}} s{s{so}} ss}",
        "tool", "driver", "name", "symd", "version", SYMD_VERSION, "rules", describe_rules(&sarif),
        "originalUriBaseIds", ROOT_ID, "uri", uri("file://", sarif.root, "/"),
        "columnKind", "unicodeCodePoints");
    /* clang-format on */
    print(&sarif, "{\"version\": \"2.1.0\", \"$schema\": \"" SCHEMA "\", \"runs\": [{", run,
          JSON_EMBED);
    /* One result at a time, since each takes many times its size in memory. */
    fputs(", \"results\": [", stdout);
    int error = 0;
    for (size_t i = 0; i < job->grouping->count; i++)
        error = print_result(&sarif, i ? ",\n" : "\n", job->grouping->groups[i]) ?: error;
    puts("]}]}");
    return sarif.failed ? log_error(-ENOMEM, "cannot write SARIF") : error;
}
