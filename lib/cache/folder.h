/* The files of the cache folder, as both the cache and the indexer program know them. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/hash.h"
#include "lib/index/parts.h"
#include "proto/indexer.h"

/* Each follows a key in hex, but for the last, which follows a build-id. Beside these files are
 * FETCHED_ROOT, and evict.c's running total of sizes. */
#define SUFFIX_INDEX ".index" /* a whole index, or up to PARTS_MAX parts */
#define SUFFIX_LOCK ".lock"   /* held while a whole index is built; parts take no lock */
#define SUFFIX_TEMPORARY ".tmp"
#define SUFFIX_FAILURE ".failed"    /* why a build or a download failed */
#define SUFFIX_BUILD_ID ".build-id" /* the latest indexes with that build-id */

#define SYSTEM_DEBUG_ROOT "/usr/lib/debug"
#define SUFFIX_DEBUG ".debug"
/* Of a downloaded program or library. With this ending it is evicted as a debug file is. */
#define SUFFIX_FETCHED_PROGRAM ".program" SUFFIX_DEBUG
#define FETCHED_ROOT "debuginfod" /* a debug root for downloaded files */

enum {
    /* How long a failed build or download is not tried again. */
    FAILURE_SECONDS = 300,
};

_Static_assert(KEY_TEXT_SIZE == 2 * HASH_WIDE_SIZE + 1, "a key is a wide hash in hex");

struct folder_path {
    char text[4096]; /* "" if it would be too long */
};

struct cache_key cache_key_of(const void *data, size_t size);

/* The key of an index ends in the time at which its module was modified, in seconds, so that
 * eviction can tell a build tree's indexes by their names. */
void cache_key_set_time(struct cache_key *key, uint64_t modified_ns);
uint32_t cache_key_time(const char *name);

struct folder_path folder_path(const char *folder, const char *name, const char *suffix);

/* Where a debug root keeps the debug file that has `id`. */
struct folder_path folder_debug_path(const char *root, const struct build_id *id);

/* The folder of `label` with links resolved, or as it is written if it is gone. */
struct folder_path folder_of_label(const char *label);

/* Takes the lock that guards the files of `name`, and returns its descriptor. The wait ends with
 * -EINTR on a signal; without `wait`, a held lock gives -EWOULDBLOCK. */
int folder_lock(const char *folder, const char *name, bool wait);
void folder_unlock(const char *folder, const char *name, int lock);

/* Opens, locks and reads one of the small files that are rewritten in place. If a signal ends the
 * wait, its holder counts as suspended: the result is then a new, empty file in its place, so that
 * nobody else has to wait. */
int folder_open_locked(const char *path, void *content, size_t size, bool *is_whole);

/* Removes a file, or a folder with all that it holds. */
void folder_remove(const char *path);

/* How many places were searched for debug info, or -1 if one is no longer as it was. A download
 * under `fetched_root`, which may be NULL, can be gone: the index has what it held. */
int folder_count_current(const struct parts *parts, const char *fetched_root);

/* Finds the next build-id, from step `*number` of the search on, whose file would improve the index
 * and could be downloaded into `fetched_root`. */
bool folder_index_wants(struct index *index, const char *fetched_root, size_t *number,
                        struct index_search *search);
