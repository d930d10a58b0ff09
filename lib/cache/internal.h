/* What the files of the cache share. */
#pragma once

#include <errno.h>

#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/table.h"
#include "lib/cache/cache.h"
#include "lib/cache/folder.h"
#include "lib/symbols/internal.h"

enum {
    CACHE_ALIASES = 512,
    CACHE_ATTEMPTS = 64,
    CACHE_IDLE_INDEXERS = 8,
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

/* What the table of loaded symbols knows about each. Times are those of clock_monotonic. */
struct cache_entry {
    struct cache_key key;
    struct file_stamp file; /* of the index in the folder; all zero if it is only in memory */
    bool just_delivered;    /* by an indexer, so it is used once even if it is evicted already */
    bool could_not_store;   /* the folder could not take it */
    bool wants_download;    /* a debuginfod server may have a file that would improve it */
    bool is_damaged;        /* it stays in the table, so that its replacement is known to be one */
    bool follows_damage;    /* it is such a replacement, and is not built a third time */
    unsigned changes;       /* requests in a row that found the module changed */
    uint64_t last_use;      /* the cache's `use_count` then */
    uint64_t next_touch;    /* when the file's access time is next set */
    uint64_t trusted_until; /* the end of a failure, or of the pause between two checks */
};

/* A running indexer program. */
struct indexer {
    pid_t pid; /* 0 if there is none */
    int channel;
    struct cache_key latest_part; /* it may still have that module open */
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
    struct indexer idle[CACHE_IDLE_INDEXERS];
    size_t idle_count;
    struct arena arena;
};

enum staleness {
    CURRENT_ONLY,
    STALE_TOO,
};

/* Gives new symbols an entry. Without memory it releases them and returns NULL; it accepts NULL. */
struct symbols *cache_add_entry(struct symbols *symbols);

/* Sets `symbols` to a reference to the index or the remembered failure of `key`, or to NULL. */
int cache_load(struct cache *cache, const struct cache_key *key, enum staleness staleness,
               struct symbols **symbols);

/* Puts `symbols` in the table, in place of what `key` had. Takes over the reference. */
int cache_remember(struct cache *cache, const struct cache_key *key, struct symbols *symbols);
int cache_remember_failure(struct cache *cache, const struct cache_key *key, unsigned seconds,
                           const char *problem);

/* Lets partial symbols grow from a copy of `source`, unless they can already. */
int cache_attach(struct cache *cache, struct symbols *symbols, const struct module_source *source);

void cache_count_attempt(struct cache *cache, uint64_t module);
void cache_forget_attempts(struct cache *cache, uint64_t module);
bool cache_has_given_up(const struct cache *cache, uint64_t module);

/* The name of a module among the attempts. */
uint64_t cache_name_module(const struct module_source *source);

/* Each copies what it is given, and returns -EAGAIN as cache_find does. */
int cache_job_create(struct cache *cache, enum indexer_task task, const struct cache_key *key,
                     const struct module_source *source, struct cache_job **job);
int cache_job_create_download(struct cache *cache, const struct cache_key *key,
                              const struct module_file *module, struct cache_job **job);

/* Starts the job, waits for it and destroys it. Returns 0 or a shortage: any other failure has
 * become the module's problem. */
int cache_job_run(struct cache_job *job);

/* Takes an idle indexer, by preference one that knows the module of `key`, or starts one. */
int indexers_take(struct cache *cache, const struct cache_key *key, struct indexer *indexer);
void indexers_give_back(struct cache *cache, struct indexer *indexer);
void indexers_end_idle(struct cache *cache);

/* Ends it and its worker at once, waits for that, and returns its wait status. */
int indexer_end(struct indexer *indexer);
