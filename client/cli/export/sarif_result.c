/* Section numbers are the specification's. */
#include "client/cli/export/sarif_result.h"

#include <ctype.h>
#include <limits.h>

#include "lib/base/escape.h"
#include "lib/base/json.h"
#include "lib/report/origin.h"

#define UNKNOWN_PROGRAM "unknown-program"
#define CUT_MARK "..."

enum {
    /* These three are GitHub's. */
    RULE_ID_MAX = 255,
    DESCRIPTION_MAX = 1024,
    FRAMES_MAX = 1000, /* in all of a result's stacks */
    STACKS_MAX = 100,
    TEXT_MAX = 2048,
    COMMAND_MAX = 16 * 1024,
};

void sarif_set(struct sarif *sarif, json_t *object, const char *key, json_t *value)
{
    sarif->failed |= json_object_set_new(object, key, value) < 0;
}

void sarif_append(struct sarif *sarif, json_t *list, json_t *value)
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
    return json_shortened(ESCAPE_LINE, text, TEXT_MAX - strlen(CUT_MARK), CUT_MARK);
}

/* Braces would be placeholders (3.11.5), and "[text](target)" a link (3.11.6). */
static json_t *message(const char *text, size_t limit)
{
    AUTO_BUFFER struct buffer line = {0}, literal = {0};
    escape_shortened(&line, ESCAPE_LINE, text, limit - strlen(CUT_MARK), CUT_MARK);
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

json_t *sarif_message(const char *text)
{
    return message(text, TEXT_MAX);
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

json_t *sarif_root_uri(const struct sarif *sarif)
{
    return uri("file://", sarif->root, "/");
}

/* The file's path from the base, or NULL, and in `path` its absolute one. A file that was built in
 * another folder is taken from the checkout here. */
static const char *find_relative(struct sarif *sarif, const char *file, struct buffer *path)
{
    struct checkout *checkout = sarif->job->checkout;
    const char *relative = checkout_relative(checkout, file);
    if (relative || *file != '/')
        checkout_add_clean_path(path, relative ? checkout->root : sarif->root);
    checkout_add_clean_path(path, relative ? relative : file);
    sarif->failed |= path->failed;
    if (checkout->is_built_in_given && relative)
        return relative;
    return checkout_below(sarif->root, buffer_text(path));
}

/* Compilers count columns in bytes, and SARIF in characters. Only the source tells one from the
 * other, so this gives 0 if that cannot be read, is not UTF-8 there, or lacks the column. */
static uint32_t convert_column(struct source_files *sources, const char *path,
                               const struct source_frame *source)
{
    if (source->column <= 1)
        return source->column;
    struct span rest = source_files_from(sources, path, source->line), line;
    if (!span_take_line(&rest, &line))
        return 0;
    line = span_without_line_ending(line);
    uint32_t characters = 0, high_bits = 0;
    for (size_t i = 0; i < span_size(line); i++) {
        characters += i < source->column && (line.at[i] & 0xc0) != 0x80;
        high_bits |= line.at[i] & 0x80;
    }
    if (!high_bits)
        return source->column;
    AUTO_BUFFER struct buffer valid = {0};
    escape_bytes(&valid, ESCAPE_UTF8, line.at, span_size(line));
    /* clang counts a byte order mark among the first line's columns, and gcc does not. */
    bool is_known = valid.size == span_size(line) && !span_starts(line, BYTE_ORDER_MARK);
    return is_known && source->column <= span_size(line) ? characters : 0;
}

/* CI systems find a file only by its path within the checkout. */
static json_t *physical_location(struct sarif *sarif, const struct source_frame *source)
{
    AUTO_BUFFER struct buffer clean = {0};
    const char *relative = find_relative(sarif, source->file, &clean), *path = buffer_text(&clean);
    json_t *artifact =
        relative ? json_pack("{so ss}", "uri", uri("", relative, ""), "uriBaseId", SARIF_ROOT_ID)
                 : json_pack("{so}", "uri", uri("file://", path, ""));
    json_t *physical = json_pack("{so}", "artifactLocation", artifact);
    if (!source->line)
        return physical;
    json_t *region = json_pack("{sI}", "startLine", (json_int_t)source->line);
    uint32_t column = convert_column(&sarif->sources, path, source);
    if (column)
        sarif_set(sarif, region, "startColumn", json_integer(column));
    sarif_set(sarif, physical, "region", region);
    return physical;
}

static bool is_path(const char *text)
{
    return text && *text && strnlen(text, PATH_MAX) < PATH_MAX;
}

/* Code without a source file has its module and its offset in that. */
static json_t *location(struct sarif *sarif, const struct report *report, struct report_place place)
{
    const struct report_frame *frame = place.frame;
    const struct report_module *module =
        frame && frame->module != REPORT_NO_MODULE ? &report->modules[frame->module] : NULL;
    json_t *object = json_object();
    if (place.source && is_path(place.source->file)) {
        sarif_set(sarif, object, "physicalLocation", physical_location(sarif, place.source));
    } else if (module && is_path(module->file.path)) {
        json_t *physical =
            physical_location(sarif, &(struct source_frame){.file = module->file.path});
        sarif_set(sarif, physical, "address",
                  json_pack("{sI}", "absoluteAddress",
                            (json_int_t)((frame->lookup_pc - module->bias) & INT64_MAX)));
        sarif_set(sarif, object, "physicalLocation", physical);
    }
    if (place.source && place.source->function)
        sarif_set(sarif, object, "logicalLocations",
                  json_pack("[{so ss}]", "fullyQualifiedName", one_line(place.source->function),
                            "kind", "function"));
    return object;
}

static void note_left_out(struct sarif *sarif, json_t *properties, const char *what, size_t count)
{
    if (!count)
        return;
    if (!json_object_get(properties, "leftOut"))
        sarif_set(sarif, properties, "leftOut", json_object());
    sarif_set(sarif, json_object_get(properties, "leftOut"), what, json_integer((json_int_t)count));
    sarif->has_left_out = true;
}

static json_t *describe_stack(struct sarif *sarif, const struct report *report, size_t number,
                              size_t limit)
{
    const struct report_stack *stack = &report->stacks[number];
    json_t *frames = json_array();
    size_t count = 0;
    for (struct stack_walk walk = stack_walk_start(report, stack); stack_walk_next(&walk);) {
        if (++count > limit)
            continue;
        json_t *frame = json_pack("{so}", "location", location(sarif, report, walk.place));
        if (walk.place.frame->module != REPORT_NO_MODULE)
            sarif_set(sarif, frame, "module",
                      one_line(report->modules[walk.place.frame->module].file.path));
        sarif_append(sarif, frames, frame);
    }
    /* The number keeps two stacks from being equal, which the schema forbids. */
    json_t *properties = json_pack("{sI}", "number", (json_int_t)number);
    note_left_out(sarif, properties, "frames", count > limit ? count - limit : 0);
    return json_pack("{so so so}", "message",
                     message(*stack->title ? stack->title : "Stack", TEXT_MAX), "frames", frames,
                     "properties", properties);
}

/* GitHub refuses a whole file if one result has no physical location, so the program stands in. */
static json_t *main_location(struct sarif *sarif, const struct report *report, const char *program)
{
    json_t *object = location(sarif, report, checkout_locate(sarif->job->checkout, report));
    struct source_frame start = {.file = *program ? program : UNKNOWN_PROGRAM, .line = 1};
    if (!json_object_get(object, "physicalLocation"))
        sarif_set(sarif, object, "physicalLocation", physical_location(sarif, &start));
    return object;
}

/* A part of a command would do something else, so a long one is left out whole. */
static void add_command(struct sarif *sarif, json_t *properties, const struct group *group,
                        const struct report *report)
{
    AUTO_BUFFER struct buffer command = {0};
    bug_add_command(group, sarif->job->store, report, &command);
    if (command.size > COMMAND_MAX)
        note_left_out(sarif, properties, "commands", 1);
    else if (command.size)
        sarif_set(sarif, properties, "command", string_of(&command));
}

/* Each stack may take an equal share of the frames that are left. */
static void add_stacks(struct sarif *sarif, json_t *result, const struct report *report)
{
    size_t count = report->stack_count < STACKS_MAX ? report->stack_count : STACKS_MAX;
    size_t room = FRAMES_MAX;
    json_t *stacks = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *stack = describe_stack(sarif, report, i, room / (count - i));
        room -= json_array_size(json_object_get(stack, "frames"));
        sarif_append(sarif, stacks, stack);
    }
    sarif_set(sarif, result, "stacks", stacks);
    note_left_out(sarif, json_object_get(result, "properties"), "stacks",
                  report->stack_count - count);
}

static const char *kind_of(const struct group *group)
{
    return *group_field(group, CATALOG_KIND) ? group_field(group, CATALOG_KIND) : "report";
}

json_t *sarif_rule(const struct group *group)
{
    char id[RULE_ID_MAX + 1], *end = id;
    for (const char *at = kind_of(group); *at && end < id + RULE_ID_MAX; at++)
        *end++ = (char)(isalnum((unsigned char)*at) || *at == '_' ? *at : '-');
    *end = '\0';
    /* A character can double, to stay literal. */
    return json_pack("{ss so}", "id", id, "shortDescription",
                     message(kind_of(group), DESCRIPTION_MAX / 2));
}

static json_t *describe_bug(const struct group *group)
{
    const char *function = group_function(group), *title = group_field(group, CATALOG_TITLE);
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%s%s", *title ? title : "Report", *function ? " in " : "", function);
    /* clang-format off */
    return text.failed ? NULL : json_pack("{ss so sI s{so} s{so so} s{so so ss so so}}",
        "level", "error",
        "message", message(buffer_text(&text), TEXT_MAX),
        "occurrenceCount", (json_int_t)group->seen,
        "partialFingerprints", "symdSignature/v1", one_line(group->signature),
        "provenance",
            "firstDetectionTimeUtc", json_time(group->first_seen),
            "lastDetectionTimeUtc", json_time(group->last_seen),
        "properties",
            "program", one_line(group_field(group, CATALOG_PROGRAM)),
            "tool", one_line(group_field(group, CATALOG_TOOL)),
            "report", group_field(group, CATALOG_ID),
            "tests", name_set_json(&group->tests),
            "input", json_text(group->input));
    /* clang-format on */
}

json_t *sarif_result(struct sarif *sarif, const struct group *group, const struct report *report,
                     bool with_details)
{
    json_t *result = describe_bug(group);
    sarif_set(sarif, result, "locations",
              json_pack("[o]", main_location(sarif, report, group_field(group, CATALOG_PROGRAM))));
    json_t *properties = json_object_get(result, "properties");
    if (with_details) {
        add_command(sarif, properties, group, report);
        add_stacks(sarif, result, report);
        return result;
    }
    json_t *tests = json_object_get(properties, "tests");
    note_left_out(sarif, properties, "tests", group->tests.count ? group->tests.count - 1 : 0);
    while (json_array_size(tests) > 1)
        json_array_remove(tests, json_array_size(tests) - 1);
    note_left_out(sarif, properties, "commands", report->process.argument_count > 0);
    note_left_out(sarif, properties, "stacks", report->stack_count);
    sarif_set(sarif, result, "stacks", json_array());
    return result;
}
