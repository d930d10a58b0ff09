/* The cache of indexes: a folder that all of a user's processes share.
 *
 * This side never parses a module and never waits, except in cache_get. Indexes are built by the
 * indexer program, which also takes the lock that keeps it to one build per module. */
#pragma once

#include <sys/types.h>

#include "daemon/cache/protocol.h"
#include "daemon/cache/symbols.h"

struct cache;
struct cache_job;

#define CACHE_DEFAULT_SIZE_LIMIT (UINT64_C(4) << 30)

struct cache_options {
    const char *directory;
    /* More debug roots, separated by colons, or NULL. They are searched before those of
     * SYMD_DEBUG_DIRS and /usr/lib/debug. */
    const char *debug_roots;
    const char *package_path; /* a .dwp file to try first, or NULL */
    bool with_locals;
    bool joins_brackets; /* demangled names have ">>", as LLVM writes them, in place of "> >" */
    /* For these three, 0 means the default. */
    uint64_t size_limit;
    uint64_t indexer_memory_limit;
    unsigned indexer_seconds_limit;
};

/* All that is known of a module. Any part may be missing. */
struct module_file {
    int fd; /* -1 if it was lost; a passed descriptor is checked, and stays the caller's */
    const char *path; /* a label, or "" */
    struct build_id build_id;
    struct file_stamp stamp; /* of the file when the process reported */
    bool unverified; /* `fd` and `stamp` may be of another build: see WIRE_MODULE_UNVERIFIED */
};

struct cache_usage {
    uint64_t bytes, indexes;
};

/* Copies `options`. The folder is made by the first build; if it cannot be written, indexes are
 * kept in memory. Logs its errors. */
int cache_create(const struct cache_options *options, struct cache **cache);
/* Symbols that are still held stay valid. Jobs must be destroyed first. */
void cache_destroy(struct cache *cache);

/* Finds the module's symbols without waiting. Returns 0 and a reference in `symbols`, which has a
 * problem in place of an index if the module cannot be found, matched or indexed. Returns -EAGAIN
 * and a new `job` if an index must be built first; call again once it has finished. Other errors
 * are for lack of memory or descriptors.
 *
 * The descriptor is tried first. Without one, the path counts if the file's build-id or stamp is
 * the module's. Last come the indexes and debug files that have the build-id. */
int cache_find(struct cache *cache, const struct module_file *module, struct symbols **symbols,
               struct cache_job **job);

/* The same, running the indexer and waiting for it where needed. */
int cache_get(struct cache *cache, const struct module_file *module, struct symbols **symbols);

/* Drops an index in which a look-up found damage, so that the next request builds it again. Damage
 * in that one too becomes the module's problem, so a caller may ask again until it meets none. */
void cache_discard(struct cache *cache, struct symbols *symbols);

/* False for an index that is only in memory, because the folder could not be written. */
bool cache_could_store(const struct symbols *symbols);

/* Unmaps the indexes that nobody holds, and frees what was remembered for them. */
void cache_release_memory(struct cache *cache);

/* Sets `problem` to why the debug file with `id` was not downloaded, if that failed lately. */
bool cache_download_failed(const struct cache *cache, const struct build_id *id,
                           struct indexer_problem *problem);

int cache_get_usage(struct cache *cache, struct cache_usage *usage);

/* Removes the least recently used indexes until at most `size_limit` bytes are left. */
int cache_prune(struct cache *cache, uint64_t size_limit, struct cache_usage *removed);

/* Jobs with equal keys build the same index. */
const char *cache_job_key(const struct cache_job *job);
/* That of the job that builds these symbols' index; "" if there is no such job. */
const char *cache_symbols_key(const struct symbols *symbols);
const char *cache_job_path(const struct cache_job *job);

/* Starts the indexer, which dies with its caller, and returns its pid. The caller reaps it. */
pid_t cache_job_start(struct cache_job *job);

/* Takes the indexer's wait status. Returns 1 if it built the index, 0 if another process had, or a
 * negative errno, logged, if it failed. A failure is remembered for a while, and cache_find gives
 * it as the module's problem. */
int cache_job_finish(struct cache_job *job, int wait_status);

void cache_job_destroy(struct cache_job *job);
