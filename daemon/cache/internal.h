/* What the files of the cache share. */
#pragma once

#include <errno.h>

#include "daemon/base/arena.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/table.h"
#include "daemon/cache/cache.h"
#include "daemon/cache/folder.h"
#include "daemon/cache/protocol.h"

enum {
    CACHE_ALIASES = 512,
    CACHE_ATTEMPTS = 64,
};

/* Times are those of clock_monotonic. */
struct symbols {
    size_t references;
    struct index *index;
    const char *problem; /* when there is no index */
    bool joins_brackets;
    struct known_text *texts;
    size_t text_capacity, text_count, text_bytes;
    struct buffer scratch;
    struct arena arena;

    /* The rest is for the cache's table. */
    struct cache_key key;
    struct file_stamp file; /* of the index in the folder; all zero if it is only in memory */
    bool just_delivered;
    bool is_homeless; /* the folder could not take it */
    bool wants_download;
    bool is_damaged; /* it stays in the table until it is replaced, to tell its successor */
    bool follows_damage;
    uint64_t last_use;
    uint64_t next_touch;
    uint64_t trusted_until; /* the end of a failure, or of the pause between two checks */
};

/* Remembers the key of a file under one label, which saves resolving the label's folder. */
struct key_alias {
    struct cache_key request, key;
};

/* Counts the builds of one module that led to nothing usable. */
struct attempts {
    uint64_t module;
    unsigned count;
    uint64_t last;
};

struct cache {
    struct cache_options options;
    const char **roots; /* absolute, in search order */
    size_t root_count;
    const char *fetched_root; /* the last of `roots` if debuginfod is on; else NULL */
    struct cache_key settings;
    struct table loaded; /* from key to symbols, with a reference to each */
    uint64_t use_count;
    struct key_alias aliases[CACHE_ALIASES];
    struct attempts attempts[CACHE_ATTEMPTS];
    struct arena arena;
};

struct cache_job {
    struct cache *cache;
    struct cache_key key;
    uint64_t module; /* its name among the attempts */
    int module_fd;   /* -1 for a download */
    struct file_stamp stamp;
    struct build_id wanted; /* what to download */
    int reply_fd;
    char path[];
};

/* Each gives one reference. The first returns -EBADMSG for a damaged file, the second NULL without
 * memory. */
int symbols_open(int fd, struct symbols **symbols);
struct symbols *symbols_without_index(const char *format, ...)
    __attribute__((format(printf, 1, 2)));

/* Starts to fetch what is remembered of `text`, so that a stack's cache misses overlap. */
void symbols_expect(const struct symbols *symbols, const char *text);

enum staleness {
    CURRENT_ONLY,
    STALE_TOO,
};

/* Sets `symbols` to a reference to the index or the remembered failure of `key`, or to NULL. */
int cache_load(struct cache *cache, const struct cache_key *key, enum staleness staleness,
               struct symbols **symbols);

/* Puts `symbols` in the table, in place of what `key` had. Takes over the reference. */
int cache_remember(struct cache *cache, const struct cache_key *key, struct symbols *symbols);
int cache_remember_failure(struct cache *cache, const struct cache_key *key, unsigned seconds,
                           const char *problem);

void cache_count_attempt(struct cache *cache, uint64_t module);
void cache_forget_attempts(struct cache *cache, uint64_t module);
bool cache_has_given_up(const struct cache *cache, uint64_t module);

/* Copies `pattern`, and its module's descriptor. Returns -EAGAIN, as cache_find does. */
int cache_job_create(const struct cache_job *pattern, const char *path, struct cache_job **job);
