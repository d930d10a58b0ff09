/* What an administrator can tune, and the file that sets it. symd.conf(5) lists the keys. */
#pragma once

#include "lib/cache/cache.h"
#include "lib/store/retention.h"

enum {
    SETTINGS_FILE_MAX = 64 * 1024,
    SETTINGS_LIST_SIZE = 8192,
};

enum settings_choice {
    SETTINGS_NO,
    SETTINGS_YES,
    SETTINGS_AUTO,
};

struct settings {
    struct retention retention;
    uint64_t cache_bytes, indexer_bytes, indexer_seconds;
    uint64_t small_module_bytes;
    uint64_t indexers; /* that run at once, for parts and for whole indexes each */
    uint64_t connections;
    uint64_t pending_reports; /* acknowledged, and not stored yet */
    uint64_t pending_bytes;   /* of those reports, and of messages that are still arriving */
    uint64_t reports_per_second;
    uint64_t client_seconds; /* how long a client may stay silent, or leave a reply unread */
    uint64_t journald;       /* an enum settings_choice */
    uint64_t journald_per_minute;
    uint64_t servers, users, idle_seconds;   /* these three are the service's alone */
    char debug_roots[SETTINGS_LIST_SIZE];    /* separated by colons */
    char ignored_frames[SETTINGS_LIST_SIZE]; /* separated by commas */
    char secret_names[SETTINGS_LIST_SIZE], secret_values[SETTINGS_LIST_SIZE]; /* the same */
};

enum settings_need {
    SETTINGS_OPTIONAL, /* a missing file gives the defaults */
    SETTINGS_REQUIRED,
};

struct settings settings_default(void);

/* Reads a configuration file, and appends its bytes to `text` unless that is NULL. Logs each
 * error with its line, and then leaves the defaults in `settings`, but for the patterns of secrets.
 */
int settings_load(struct settings *settings, const char *path, enum settings_need need,
                  struct buffer *text);

/* Has this process mask the secrets that the settings name. */
void settings_apply_secrets(const struct settings *settings);

/* The same with the client's file, for a program that reads no other setting. Mistakes in the file
 * are left for the commands that do to report. */
void settings_load_secrets(void);

/* The result points into both arguments. */
struct cache_options settings_cache_options(const struct settings *settings, const char *directory);
