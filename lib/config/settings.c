#include "lib/config/settings.h"

#include <ctype.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/quantity.h"
#include "lib/base/secrets.h"
#include "lib/base/span.h"
#include "proto/indexer.h"

enum {
    ERRORS_MAX = 10
};

struct quantity {
    bool (*parse)(const char *text, uint64_t *number);
    const char *description;
};

static bool parse_count(const char *text, uint64_t *number)
{
    return !text[strspn(text, "0123456789")] && quantity_parse_size(text, number);
}

static const struct quantity count = {parse_count, "a whole number"};
static const struct quantity size = {quantity_parse_size, "a whole number of K, M, G or T"};
static const struct quantity duration = {quantity_parse_duration,
                                         "a whole number of s, min, h, d or w"};

struct reader;
struct key {
    const char *name;
    void (*read)(struct reader *reader, const struct key *key, char *value);
    size_t offset; /* of its member in struct settings */
    const struct quantity *quantity;
    const char *least, *most;
};

static void read_number(struct reader *reader, const struct key *key, char *value);
static void read_retention(struct reader *reader, const struct key *key, char *value);
static void read_choice(struct reader *reader, const struct key *key, char *value);
static void read_roots(struct reader *reader, const struct key *key, char *value);
static void read_patterns(struct reader *reader, const struct key *key, char *value);
static void read_secrets(struct reader *reader, const struct key *key, char *value);

#define AT(member) offsetof(struct settings, member)
static const struct key keys[] = {
    {"store_reports", read_retention, AT(retention.count), &count, "1", "1000000000"},
    {"store_size", read_retention, AT(retention.bytes), &size, "1K", "1024T"},
    {"store_age", read_retention, AT(retention.seconds), &duration, "1s", "36500d"},
    {"store_reports_per_bug", read_retention, AT(retention.per_bug), &count, "1", "1000000000"},
    {"store_history", read_retention, AT(retention.unstored), &count, "1", "1000000000"},
    {"ignore_frames", read_patterns, 0, NULL, NULL, NULL},
    {"secret_names", read_secrets, AT(secret_names), NULL, NULL, NULL},
    {"secret_values", read_secrets, AT(secret_values), NULL, NULL, NULL},
    {"cache_size", read_number, AT(cache_bytes), &size, "1M", "1024T"},
    {"debug_roots", read_roots, 0, NULL, NULL, NULL},
    {"small_module_size", read_number, AT(small_module_bytes), &size, "1", "1024T"},
    {"indexers", read_number, AT(indexers), &count, "1", "1024"},
    {"indexer_memory", read_number, AT(indexer_bytes), &size, "1M", "1024T"},
    {"indexer_time", read_number, AT(indexer_seconds), &duration, "1s", "1d"},
    {"connections", read_number, AT(connections), &count, "1", "1000000"},
    {"pending_reports", read_number, AT(pending_reports), &count, "1", "1000000000"},
    {"pending_size", read_number, AT(pending_bytes), &size, "1K", "1T"},
    {"reports_per_second", read_number, AT(reports_per_second), &count, "1", "1000000000"},
    {"client_timeout", read_number, AT(client_seconds), &duration, "1s", "1d"},
    {"journald", read_choice, AT(journald), NULL, NULL, NULL},
    {"journald_per_minute", read_number, AT(journald_per_minute), &count, "1", "1000000"},
    {"servers", read_number, AT(servers), &count, "1", "4096"},
    {"users", read_number, AT(users), &count, "1", "1000000"},
    {"idle_time", read_number, AT(idle_seconds), &duration, "1s", "1w"},
};

struct settings settings_default(void)
{
    return (struct settings){
        .retention = {.count = 250000,
                      .bytes = UINT64_C(4) << 30,
                      .seconds = STORE_UNLIMITED,
                      .per_bug = STORE_UNLIMITED,
                      .unstored = 1000000},
        .cache_bytes = CACHE_DEFAULT_SIZE_LIMIT,
        .indexer_bytes = INDEXER_DEFAULT_MEMORY_LIMIT,
        .indexer_seconds = INDEXER_DEFAULT_SECONDS_LIMIT,
        .small_module_bytes = INDEXER_DEFAULT_SMALL_SIZE,
        .indexers = 8,
        .connections = 4096,
        .pending_reports = 20000,
        .pending_bytes = 512 << 20,
        .reports_per_second = 50000,
        .client_seconds = 30,
        .journald = SETTINGS_AUTO,
        .journald_per_minute = 120,
        .servers = 64,
        .users = 4096,
        .idle_seconds = 300,
    };
}

struct cache_options settings_cache_options(const struct settings *settings, const char *directory)
{
    return (struct cache_options){
        .directory = directory,
        .debug_roots = settings->debug_roots,
        .size_limit = settings->cache_bytes,
        .small_module_size = settings->small_module_bytes,
        .indexer_memory_limit = settings->indexer_bytes,
        .indexer_seconds_limit = (unsigned)settings->indexer_seconds,
    };
}

struct reader {
    struct settings *settings;
    const char *path;
    bool is_quiet;
    unsigned line, errors;
    unsigned line_of_key[COUNT_OF(keys)];
};

__attribute__((format(printf, 2, 3))) static void complain(struct reader *reader,
                                                           const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    if (reader->errors++ < ERRORS_MAX && !reader->is_quiet)
        log_message("%s:%u: %s", reader->path, reader->line, buffer_text(&text));
}

static uint64_t *member_of(const struct reader *reader, const struct key *key)
{
    return (uint64_t *)((char *)reader->settings + key->offset);
}

static char *trim(char *text)
{
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && isblank((unsigned char)text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static void read_number(struct reader *reader, const struct key *key, char *value)
{
    const struct quantity *quantity = key->quantity;
    uint64_t number, least, most;
    if (quantity->parse(value, &number) && quantity->parse(key->least, &least) &&
        quantity->parse(key->most, &most) && least <= number && number <= most)
        *member_of(reader, key) = number;
    else
        complain(reader, "%s takes %s from %s to %s%s, not '%.80s'", key->name,
                 quantity->description, key->least, key->most,
                 key->read == read_retention ? ", or 'unlimited'" : "", value);
}

static void read_retention(struct reader *reader, const struct key *key, char *value)
{
    if (strcasecmp(value, "unlimited") == 0)
        *member_of(reader, key) = STORE_UNLIMITED;
    else
        read_number(reader, key, value);
}

static void read_choice(struct reader *reader, const struct key *key, char *value)
{
    static const char *const words[] = {
        [SETTINGS_NO] = "no", [SETTINGS_YES] = "yes", [SETTINGS_AUTO] = "auto"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *member_of(reader, key) = i;
            return;
        }
    }
    complain(reader, "%s takes yes, no or auto, not '%.80s'", key->name, value);
}

/* A list made with spaces, commas or semicolons would pass for one odd path, and find nothing. */
static bool is_one_absolute_path(const char *text)
{
    return *text == '/' && !strstr(text, " /") && !strstr(text, ",/") && !strstr(text, ";/");
}

static void add_item(struct reader *reader, const struct key *key, char list[SETTINGS_LIST_SIZE],
                     const char *separator, const char *item)
{
    size_t used = strlen(list), room = SETTINGS_LIST_SIZE - used;
    if (*item && (size_t)snprintf(list + used, room, "%s%s", used ? separator : "", item) >= room)
        complain(reader, "%s takes at most %d bytes in all", key->name, SETTINGS_LIST_SIZE - 1);
}

/* A name that is signed has no parameters, and no space unless it is an operator's. */
static void read_patterns(struct reader *reader, const struct key *key, char *value)
{
    for (char *pattern; (pattern = strsep(&value, ","));) {
        pattern = trim(pattern);
        if (strpbrk(pattern, " \t(<;") && !strstr(pattern, "operator"))
            complain(reader,
                     "%s takes functions' names, without parameters or template arguments and with "
                     "commas between them, not '%.80s'",
                     key->name, pattern);
        else
            add_item(reader, key, reader->settings->ignored_frames, ",", pattern);
    }
}

/* A pattern is compared with one name or word, so with any other character it would never match,
 * and its secret would be published. The message does not repeat it, since it may be the secret. */
static void read_secrets(struct reader *reader, const struct key *key, char *value)
{
    for (char *pattern; (pattern = strsep(&value, ","));) {
        pattern = trim(pattern);
        if (key->offset == AT(secret_names))
            pattern += strspn(pattern, "-");
        const char *end = pattern;
        while (isalnum((unsigned char)*end) || (*end && strchr("_.-*?[]!^", *end)))
            end++;
        if (*end)
            complain(reader,
                     "%s takes a shell's patterns for words of letters, digits, '_', '.' and '-', "
                     "with commas between them",
                     key->name);
        else
            add_item(reader, key, (char *)reader->settings + key->offset, ",", pattern);
    }
}

static void read_roots(struct reader *reader, const struct key *key, char *value)
{
    for (char *root; (root = strsep(&value, ":"));) {
        root = trim(root);
        if (*root && !is_one_absolute_path(root))
            complain(reader, "%s takes absolute paths with colons between them, not '%.80s'",
                     key->name, root);
        else
            add_item(reader, key, reader->settings->debug_roots, ":", root);
    }
}

static char *unquote(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static void set(struct reader *reader, const char *name, char *value)
{
    size_t i = 0;
    while (i < COUNT_OF(keys) && strcasecmp(keys[i].name, name) != 0)
        i++;
    if (i == COUNT_OF(keys)) {
        complain(reader, "there is no setting '%.80s'", name);
    } else if (reader->line_of_key[i] && keys[i].read != read_roots &&
               keys[i].read != read_patterns && keys[i].read != read_secrets) {
        complain(reader, "%s is already set on line %u", name, reader->line_of_key[i]);
    } else {
        reader->line_of_key[i] = reader->line;
        keys[i].read(reader, &keys[i], value);
    }
}

static void read_line(struct reader *reader, char *line)
{
    for (char *mark = line; (mark = strchr(mark, '#')); mark++)
        if (mark == line || isblank((unsigned char)mark[-1]))
            *mark = '\0';
    char *value = trim(line), *name = strsep(&value, "=");
    if (value)
        set(reader, trim(name), unquote(trim(value)));
    else if (*name)
        complain(reader, "'%.80s' is not of the form 'name = value'", name);
}

/* `text` has a NUL after its `length` bytes, and is cut up in place. */
static void read_lines(struct reader *reader, char *text, size_t length)
{
    const char *end = text + length;
    if (text_starts(text, BYTE_ORDER_MARK))
        text += strlen(BYTE_ORDER_MARK);
    for (reader->line = 1; text < end; reader->line++) {
        char *line = text, *line_end = text + strcspn(text, "\r\n");
        if (!*line_end && line_end < end) {
            complain(reader, "this is not plain text: save the file as UTF-8");
            return;
        }
        text = line_end + (strncmp(line_end, "\r\n", 2) == 0 ? 2 : 1);
        *line_end = '\0';
        read_line(reader, line);
    }
}

int settings_load(struct settings *settings, const char *path, enum settings_need need,
                  struct buffer *text)
{
    *settings = settings_default();
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
    if ((fd == -ENOENT || fd == -ENOTDIR) && need == SETTINGS_OPTIONAL)
        return 0;
    int error = fd < 0 ? fd : file_read_all(fd, SETTINGS_FILE_MAX, &content);
    if (error == -ENODEV || error == -EFBIG)
        return log_failure(error, "%s is not a regular file of at most %d bytes", path,
                           SETTINGS_FILE_MAX);
    if (error < 0)
        return log_error(error, "cannot read %s", path);
    if (text)
        buffer_add(text, content.data, content.size);

    struct reader reader = {.settings = settings, .path = path};
    read_lines(&reader, (char *)buffer_text(&content), content.size);
    if (!reader.errors)
        return 0;
    /* A mistake on another line must not publish a secret. */
    struct settings defaults = settings_default();
    memcpy(defaults.secret_names, settings->secret_names, SETTINGS_LIST_SIZE);
    memcpy(defaults.secret_values, settings->secret_values, SETTINGS_LIST_SIZE);
    *settings = defaults;
    return -EINVAL;
}

void settings_apply_secrets(const struct settings *settings)
{
    secrets_set_patterns(settings->secret_names, settings->secret_values);
}

void settings_load_secrets(void)
{
    struct paths paths;
    if (paths_init(&paths, PATHS_CLIENT) < 0)
        return;
    struct settings settings = settings_default();
    AUTO_BUFFER struct buffer content = {0};
    AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, paths.config, 0);
    if (fd >= 0 && file_read_all(fd, SETTINGS_FILE_MAX, &content) == 0)
        read_lines(&(struct reader){.settings = &settings, .is_quiet = true},
                   (char *)buffer_text(&content), content.size);
    settings_apply_secrets(&settings);
    paths_deinit(&paths);
}
