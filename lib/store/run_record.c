#include "lib/store/run_record.h"

#include "lib/base/cleanup.h"
#include "lib/base/json.h"
#include "lib/base/secrets.h"
#include "lib/base/timestamp.h"

#define RECORD_TYPE "run"

enum {
    RECORD_VERSION = 1
};

bool run_is_id(const char *text)
{
    size_t length = strspn(text, "0123456789abcdef.");
    return length && length < RUN_ID_TEXT_SIZE && !text[length] && *text != '.';
}

bool run_is_within(const char *id, const char *run)
{
    size_t length = strlen(run);
    return strncmp(id, run, length) == 0 && (!id[length] || id[length] == '.');
}

bool run_is_inside_any(const char *id, const struct table *ids)
{
    for (const char *dot = id; (dot = strchr(dot, '.')); dot++)
        if (table_get(ids, id, (size_t)(dot - id)))
            return true;
    return false;
}

static const char *copy_masked(struct arena *arena, const char *text, enum secret_syntax syntax)
{
    AUTO_BUFFER struct buffer masked = {0};
    secrets_add_masked(&masked, span_of(text), syntax);
    arena->failed |= masked.failed;
    return arena_printf(arena, "%.*s", RUN_COMMAND_MAX, buffer_text(&masked));
}

void run_record_add_blind(struct run_record *record, struct arena *arena, const char *reason)
{
    if (record->blind_count == RUN_REASONS_MAX)
        return;
    for (size_t i = 0; i < record->blind_count; i++)
        if (strcmp(record->blind[i], reason) == 0)
            return;
    arena_append_text(arena, &record->blind, &record->blind_count,
                      copy_masked(arena, reason, SECRETS_IN_PROSE));
}

static json_t *bug_to_json(const struct run_bug *bug)
{
    json_t *object = json_pack("{sI so}", "count", (json_int_t)bug->count, "received",
                               json_time_or_null(bug->latest.received));
    int error = 0;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        error |=
            json_object_set_new(object, catalog_field_names[i], json_text(bug->latest.fields[i]));
    if (!error)
        return object;
    json_decref(object);
    return NULL;
}

json_t *run_record_to_json(const struct run_record *record)
{
    AUTO_JSON json_t *blind = json_array(), *bugs = json_array();
    int error = 0;
    for (size_t i = 0; i < record->blind_count; i++)
        error |= json_array_append_new(blind, json_text(record->blind[i]));
    for (size_t i = 0; i < record->bug_count; i++)
        error |= json_array_append_new(bugs, bug_to_json(&record->bugs[i]));
    if (error)
        return NULL;
    /* clang-format off */
    return json_pack("{ss si ss so so so so sI sI sO so so sO}",
        "record", RECORD_TYPE,
        "version", RECORD_VERSION,
        "id", record->id,
        "started", json_time_or_null(record->started),
        "ended", json_time_or_null(record->ended),
        "command", json_text(record->command),
        "status", record->status == RUN_UNFINISHED ? json_null() : json_integer(record->status),
        "watched", (json_int_t)record->watched,
        "reports", (json_int_t)record->reports,
        "blind", blind,
        "origin", json_text(record->origin),
        "imported", json_time_or_null(record->imported),
        "bugs", bugs);
    /* clang-format on */
}

static bool read_time(json_t *object, const char *key, uint64_t *microseconds)
{
    json_t *value = json_object_get(object, key);
    return json_is_null(value) ||
           (json_is_string(value) && timestamp_parse(json_string_value(value), microseconds));
}

static bool read_count(json_t *object, const char *key, uint64_t *count)
{
    json_t *value = json_object_get(object, key);
    *count = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && json_integer_value(value) >= 0;
}

static bool read_status(json_t *object, int *status)
{
    uint64_t number = 0;
    *status = RUN_UNFINISHED;
    if (json_is_null(json_object_get(object, "status")))
        return true;
    if (!read_count(object, "status", &number) || number > UINT8_MAX)
        return false;
    *status = (int)number;
    return true;
}

static const char *text_at(json_t *object, const char *key)
{
    return json_text_at(object, key) ?: "";
}

static bool read_bug(json_t *object, struct arena *arena, struct run_bug *bug)
{
    struct catalog_entry *entry = &bug->latest;
    entry->state = CATALOG_PRUNED;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        entry->fields[i] = text_at(object, catalog_field_names[i]);
    AUTO_BUFFER struct buffer kept = {0};
    arena->failed |= catalog_entry_keep(entry, &kept) < 0;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        entry->fields[i] = arena_copy_string(arena, entry->fields[i]);
    return *entry->fields[CATALOG_SIGNATURE] && read_count(object, "count", &bug->count) &&
           read_time(object, "received", &entry->received);
}

static bool read_lists(json_t *object, struct arena *arena, struct run_record *record)
{
    json_t *blind = json_object_get(object, "blind"), *bugs = json_object_get(object, "bugs");
    if (!json_is_array(blind) || !json_is_array(bugs) || json_array_size(bugs) > RUN_BUGS_MAX)
        return false;
    for (size_t i = 0; i < json_array_size(blind); i++) {
        const char *reason = json_string_value(json_array_get(blind, i));
        if (!reason)
            return false;
        run_record_add_blind(record, arena, reason);
    }
    for (size_t i = 0; i < json_array_size(bugs); i++) {
        struct run_bug *bug = arena_append(arena, &record->bugs, &record->bug_count, sizeof *bug);
        if (!bug || !read_bug(json_array_get(bugs, i), arena, bug))
            return false;
    }
    return true;
}

int run_record_parse(struct span line, struct arena *arena, struct run_record *record)
{
    /* An export's reports come here too, and are not worth parsing twice. */
    if (!span_find(line, "\"record\""))
        return -ENOMSG;
    AUTO_JSON json_t *object = json_loadb(line.at, span_size(line), 0, NULL);
    if (strcmp(text_at(object, "record"), RECORD_TYPE) != 0)
        return -ENOMSG;
    uint64_t version;
    if (!read_count(object, "version", &version))
        return -EBADMSG;
    if (version > RECORD_VERSION)
        return -EPROTONOSUPPORT;
    *record = (struct run_record){
        .id = arena_copy_string(arena, text_at(object, "id")),
        .command = copy_masked(arena, text_at(object, "command"), SECRETS_IN_COMMAND),
        .origin = arena_printf(arena, "%.*s", RUN_ID_TEXT_SIZE, text_at(object, "origin"))};
    bool is_valid =
        run_is_id(record->id) && read_time(object, "started", &record->started) &&
        read_time(object, "ended", &record->ended) &&
        read_time(object, "imported", &record->imported) && read_status(object, &record->status) &&
        read_count(object, "watched", &record->watched) &&
        read_count(object, "reports", &record->reports) && read_lists(object, arena, record);
    if (arena->failed)
        return -ENOMEM;
    return is_valid ? 0 : -EBADMSG;
}
