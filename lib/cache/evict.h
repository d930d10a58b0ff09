/* Keeping the cache folder within its limits, least recently used out first. An index of a module
 * that had just been linked counts as used long ago: the next link makes it worthless. */
#pragma once

#include "lib/cache/cache.h"

enum {
    CACHE_FILES_MAX = 32768
};

int evict_measure(const char *folder, struct cache_usage *usage);

/* Removes files until at most `size_limit` bytes are left, and with them what killed indexers left
 * behind and failures that have expired. A limit of 0 forgets all failures. */
int evict_down_to(const char *folder, uint64_t size_limit, struct cache_usage *removed);

/* For a full disk: removes somewhat more than `size` bytes, or nothing if it has not so many. */
void evict_to_free(const char *folder, uint64_t size);

/* Counts a new file of `size` bytes, and makes room if the folder is then past a limit. The file at
 * `newest` is spared. A signal ends the wait for another process that is doing the same. */
void evict_after_adding(const char *folder, uint64_t size_limit, const char *newest, uint64_t size);
