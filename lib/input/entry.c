#include "lib/input/entry.h"

#include "lib/base/escape.h"
#include "lib/base/json.h"

enum {
    /* With these the whole source stays within a prefix's key, and so keeps its process id. */
    NAME_SIZE_MAX = 64,
    PROCESS_ID_SIZE_MAX = 10,
};

static bool has_value(const json_t *object, const char *key, const char *value)
{
    return strcmp(json_text_at(object, key) ?: "", value) == 0;
}

static void add_name(struct buffer *source, const char *name, size_t size_max)
{
    size_t start = source->size;
    escape_bytes(source, ESCAPE_LINE, name, strnlen(name, size_max));
    if (source->size - start > size_max)
        source->size = start + size_max;
}

/* A value with control characters or bad UTF-8, such as a line in colour, is a list of bytes. */
static void add_value(struct buffer *message, const json_t *value)
{
    buffer_add(message, json_string_value(value), json_string_length(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_add_char(message, (char)json_integer_value(json_array_get(value, i)));
}

/* A field that an entry has several times is a list of its values. */
static void add_field(struct buffer *message, const json_t *field)
{
    size_t count = json_is_integer(json_array_get(field, 0)) ? 0 : json_array_size(field);
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(message, i ? "\n" : "");
        add_value(message, json_array_get(field, i));
    }
    if (!count)
        add_value(message, field);
}

/* Under Docker's journald driver the process id is Docker's own, so the container names the source.
 */
static void describe_journal_source(const json_t *object, struct buffer *source)
{
    const char *host = json_text_at(object, "_HOSTNAME");
    const char *name =
        json_text_at(object, "CONTAINER_NAME") ?: json_text_at(object, "SYSLOG_IDENTIFIER");
    const char *process = json_text_at(object, "_PID") ?: json_text_at(object, "SYSLOG_PID");
    if (host) {
        add_name(source, host, NAME_SIZE_MAX);
        buffer_add_char(source, ' ');
    }
    add_name(source, name ?: json_text_at(object, "_COMM") ?: "unknown", NAME_SIZE_MAX);
    if (process) {
        buffer_add_char(source, '[');
        add_name(source, process, PROCESS_ID_SIZE_MAX);
        buffer_add_char(source, ']');
    }
}

static bool take_line_ending(struct buffer *message)
{
    bool has_one = span_ends(buffer_span(message), "\n");
    message->size -= has_one;
    return has_one;
}

static bool read_journal_entry(const json_t *object, struct entry *entry)
{
    const json_t *message = json_object_get(object, "MESSAGE");
    const char *time = json_text_at(object, "__REALTIME_TIMESTAMP");
    if (!time && !json_text_at(object, "__CURSOR") && !(message && json_text_at(object, "_PID")))
        return false;
    struct span digits = span_of(time ?: "");
    uint64_t microseconds;
    if (span_take_decimal(&digits, &microseconds))
        timestamp_format(microseconds, entry->time);
    describe_journal_source(object, &entry->source);
    add_field(&entry->message, message);
    entry->was_omitted = json_is_null(message);
    entry->goes_on = !take_line_ending(&entry->message) &&
                     (has_value(object, "_LINE_BREAK", "line-max") ||
                      has_value(object, "CONTAINER_PARTIAL_MESSAGE", "true"));
    return true;
}

static bool read_docker_entry(const json_t *object, struct entry *entry)
{
    const char *stream = json_text_at(object, "stream"), *time = json_text_at(object, "time") ?: "";
    if (!stream || !json_text_at(object, "log"))
        return false;
    if (strlen(time) < sizeof entry->time && !time[strspn(time, "0123456789-+:.TZ")])
        memcpy(entry->time, time, strlen(time) + 1);
    add_name(&entry->source, stream, NAME_SIZE_MAX);
    add_value(&entry->message, json_object_get(object, "log"));
    entry->goes_on = !take_line_ending(&entry->message);
    return true;
}

bool entry_read(struct span line, struct entry *entry)
{
    buffer_clear(&entry->source);
    buffer_clear(&entry->message);
    *entry = (struct entry){.source = entry->source, .message = entry->message};
    AUTO_JSON json_t *object = json_loadb(line.at, span_size(line), JSON_ALLOW_NUL, NULL);
    return read_journal_entry(object, entry) || read_docker_entry(object, entry);
}

void entry_deinit(struct entry *entry)
{
    buffer_deinit(&entry->source);
    buffer_deinit(&entry->message);
}
