#include "client/cli/stored/bug.h"

#include "lib/base/file.h"
#include "lib/base/span.h"
#include "lib/report/json.h"
#include "lib/report/reproduce.h"

/* Parts of the kinds that damage the heap or use memory that is gone, whatever the access. */
static const char *const corrupting_kinds[] = {"use-after-", "double-free",  "double free",
                                               "bad-free",   "invalid-free", NULL};

/* Parts of the kinds that may be a read or a write. */
static const char *const access_kinds[] = {
    "buffer-",          "container-", "intra-object", "tag-mismatch", "unknown-crash",
    "use-after-poison", "wild-addr",  "SEGV",         "BUS",          NULL};

/* How the sanitizers say that an access was a write. */
static const char *const write_marks[] = {"WRITE of size ", "caused by a WRITE memory access",
                                          NULL};

/* Reads the file only once, and leaves `json` empty if it cannot. */
static const char *read_json(const struct store *store, const char *id, struct buffer *json)
{
    char path[REPORT_ID_TEXT_SIZE + sizeof STORE_JSON_NAME];
    if (!json->size && catalog_is_id(id) &&
        snprintf(path, sizeof path, "%s/" STORE_JSON_NAME, id) > 0 &&
        file_load(store->reports, path, REPORT_JSON_INPUT_MAX, json) < 0)
        buffer_clear(json);
    return buffer_text(json);
}

static bool load(const struct store *store, const char *id, struct buffer *json,
                 struct report *report)
{
    return *read_json(store, id, json) &&
           report_from_json(report, buffer_bytes(json), REPORT_FINISHED) == 0;
}

static enum gravity find_gravity(const struct group *group, const struct store *store,
                                 struct buffer *json)
{
    const char *kind = group_field(group, CATALOG_KIND);
    if (strstr(kind, "leak"))
        return GRAVITY_LEAK;
    if (span_starts(span_of(group_field(group, CATALOG_TITLE)), "store to "))
        return GRAVITY_CORRUPTION;
    bool corrupts =
        text_has_any(kind, access_kinds)
            ? text_has_any(read_json(store, group_field(group, CATALOG_ID), json), write_marks)
            : text_has_any(kind, corrupting_kinds);
    return corrupts ? GRAVITY_CORRUPTION : GRAVITY_OTHER;
}

/* The catalog has the top frame, which is nearly always in the checkout. Only if it is not must
 * the report be parsed. */
static void locate(struct grouping *grouping, struct group *group, const struct store *store,
                   struct checkout *checkout, struct buffer *json)
{
    struct span file;
    AUTO_BUFFER struct buffer path = {0};
    if (span_split_location(span_of(group_field(group, CATALOG_POSITION)), &file))
        buffer_add_span(&path, file);
    AUTO_REPORT struct report report = report_empty();
    if (checkout_holds(checkout, buffer_text(&path)) ||
        !load(store, group_field(group, CATALOG_ID), json, &report))
        return;
    const struct source_frame *source = checkout_locate(checkout, &report).source;
    if (source == report.top.source)
        return;
    group->function = arena_printf(&grouping->arena, "%.*s", CATALOG_FIELD_MAX - 1,
                                   source->function ? source->function : "");
    group->position = arena_printf(&grouping->arena, "%s:%u", source->file, source->line);
}

int bugs_examine(struct grouping *grouping, const struct store *store, struct checkout *checkout)
{
    AUTO_CHECKOUT struct checkout around = {0};
    if (!checkout && grouping->count)
        checkout_init(checkout = &around, NULL);
    AUTO_BUFFER struct buffer json = {0};
    for (size_t i = 0; i < grouping->count; i++) {
        struct group *group = grouping->groups[i];
        buffer_clear(&json);
        group->gravity = find_gravity(group, store, &json);
        locate(grouping, group, store, checkout, &json);
    }
    return grouping_finish(grouping);
}

bool bug_load_cause(const struct group *group, const struct store *store, struct report *cause)
{
    const char *id =
        *group->smallest_stored.id ? group->smallest_stored.id : group_field(group, CATALOG_ID);
    AUTO_BUFFER struct buffer json = {0};
    if (!*group->input || strcmp(group->input, group_field(group, CATALOG_INPUT)) == 0 ||
        !load(store, id, &json, cause))
        return false;
    /* The report of the smallest input may have been pruned or only counted. Another of the same
     * program then lends its command. */
    if (*cause->input && strcmp(cause->process.program, group->input_program) == 0)
        report_replace_input(cause, group->input);
    return true;
}

void bug_add_command(const struct group *group, const struct store *store,
                     const struct report *latest, struct buffer *out)
{
    AUTO_REPORT struct report cause = report_empty();
    report_add_command(bug_load_cause(group, store, &cause) ? &cause : latest, out);
}
