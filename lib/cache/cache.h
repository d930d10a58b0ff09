/* The cache of indexes: a folder that all of a user's processes share.
 *
 * This side never parses a module and never waits, except where it says so. Indexes are
 * built by the indexer program. A large module is at first indexed only in part: its symbols then
 * note the addresses that they miss, and the caller has them extended, and looks up again. */
#pragma once

#include <sys/types.h>

#include "lib/symbols/symbols.h"
#include "proto/indexer.h"

struct cache;
struct cache_job;

#define CACHE_DEFAULT_SIZE_LIMIT (UINT64_C(4) << 30)

struct cache_options {
    const char *directory;
    /* More debug roots, separated by colons, or NULL. They are searched before those of
     * SYMD_DEBUG_DIRS and /usr/lib/debug. */
    const char *debug_roots;
    const char *package_path; /* a .dwp file to try first, or NULL */
    bool demangles_as_llvm;   /* for C++ names */
    /* For these four, 0 means the default. */
    uint64_t size_limit;
    uint64_t small_module_size;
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
    /* It came over a socket, so without a descriptor or a stamp only a build-id ties it to `path`.
     */
    bool is_remote;
    enum index_kind kind;
    bool needs_whole; /* a partial index will not do, if the file can be had */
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

/* Each returns -EAGAIN and a new `job`, or 0 if none can help. The first takes the symbols' misses.
 * The second is for their whole index, in the background. */
int cache_extend(struct cache *cache, struct symbols *symbols, struct cache_job **job);
int cache_complete(struct cache *cache, struct symbols *symbols, struct cache_job **job);

/* Whether their parts have cost as much as the whole index would, as 64 of them always have. */
bool cache_whole_pays(const struct symbols *symbols);

/* Partial symbols in the cache's table whose file is still in its place, or NULL. */
struct symbols *cache_find_partial(struct cache *cache);

/* Has the symbols' misses read, with all the rest if that pays, and waits for it. */
int cache_fill(struct cache *cache, struct symbols *symbols);

/* As symbols_index_at, but it fills a miss. */
struct index *cache_index_at(struct cache *cache, struct symbols *symbols, uint64_t address);

/* The member or element at an address in a global, as in "pool.slots[3]", or NULL. `symbols` are
 * those of `module`, and the result lives as long as they do. If types must be read for it first,
 * that is a miss of theirs. */
const char *cache_find_field(struct cache *cache, struct symbols *symbols,
                             const struct module_file *module, uint64_t address);

/* Drops an index in which a look-up found damage, so that the next request builds it again. Damage
 * in that one too becomes the module's problem, so a caller may ask again until it meets none. */
void cache_discard(struct cache *cache, struct symbols *symbols);

/* False for an index that is only in memory, because the folder could not be written. */
bool cache_could_store(const struct symbols *symbols);

/* Has the idle indexers begin to end, so that `cache_destroy` need not wait for them. No job may be
 * started afterwards. Accepts NULL. */
void cache_dismiss_indexers(struct cache *cache);

/* Ends the idle indexers, unmaps the indexes that nobody holds, and frees what was remembered for
 * them. With `keep_partial`, what cache_find_partial would give stays. */
void cache_release_memory(struct cache *cache, bool keep_partial);

/* Sets `problem` to why the debug file with `id` was not downloaded, if that failed lately. */
bool cache_download_failed(const struct cache *cache, const struct build_id *id,
                           struct indexer_problem *problem);

int cache_get_usage(struct cache *cache, struct cache_usage *usage);

/* Removes the least recently used indexes until at most `size_limit` bytes are left. */
int cache_prune(struct cache *cache, uint64_t size_limit, struct cache_usage *removed);

/* Jobs with equal keys are for the same module's index. */
const char *cache_job_key(const struct cache_job *job);
/* That of the jobs for these symbols; "" if there can be none. */
const char *cache_symbols_key(const struct symbols *symbols);
const char *cache_job_path(const struct cache_job *job);

/* Whether it is for a part, and so takes milliseconds. */
bool cache_job_is_quick(const struct cache_job *job);
/* Whether it adds to symbols that are there. */
bool cache_job_extends(const struct cache_job *job);

/* Adds the addresses of `other` to a job that has not started, as far as they fit. */
void cache_job_merge(struct cache_job *job, const struct cache_job *other);

/* Hands the job to an indexer, which dies with this thread. Returns a descriptor that becomes
 * readable when cache_job_finish will not block. The caller must not reap others' children. */
int cache_job_start(struct cache_job *job);

/* Returns 1 if an index was built, and 0 if none had to be. -EAGAIN says that no part can answer:
 * the job is then for the whole index, and must be started again. Another negative errno is a
 * failure, which is logged, and for a while is given as the module's problem. */
int cache_job_finish(struct cache_job *job);

/* Ends its indexer if that is still at work. */
void cache_job_destroy(struct cache_job *job);
