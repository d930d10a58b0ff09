/* The cache as the tools use it: directly, with no daemon. */
#pragma once

#include "lib/cache/cache.h"
#include "lib/local/symbol_groups.h"

#define AUTO_CACHE __attribute__((cleanup(local_cache_close)))

/* Opens the cache of the daemon that a client would reach. The folder and the limits are the
 * daemon's, and its debug roots follow those of `options`. Logs its errors. */
int local_cache_open(struct cache_options options, struct cache **cache);
void local_cache_close(struct cache **cache);

/* A module whose symbols are extended as look-ups need, and fetched again if they prove damaged. */
struct local_module {
    struct cache *cache;
    struct module_file file;
    struct symbols *symbols;
    struct symbols *names;       /* its INDEX_OF_NAMES, once that was needed */
    struct symbol_groups groups; /* of those names, for the caller's own searches */
};

#define AUTO_MODULE __attribute__((cleanup(local_module_close)))

/* The file has no descriptor, and its path must outlive the module. Logs its errors, which are all
 * shortages. */
int local_module_open(struct local_module *module, struct cache *cache, struct module_file file);
void local_module_close(struct local_module *module);

/* Why the module could not be read at all, or NULL. */
const char *local_module_error(const struct local_module *module);

/* Whether a look-up of `address` will have to wait for the indexer. All addresses for which this
 * has said so are then read together. */
bool local_module_lacks(struct local_module *module, uint64_t address);

/* Fetches `names` if need be, and returns whether they have an index. `result` is that of the last
 * look-up in them, or 0: after -EBADMSG they are built again. */
bool local_module_has_names(struct local_module *module, int result);

/* As symbols_find_code and the index's own look-ups, but they cannot fail. What they give is valid
 * until the next call. */
size_t local_module_find_code(struct local_module *module, uint64_t address, bool inlines,
                              struct source_frame frames[INDEX_INLINE_DEPTH_MAX]);
struct index *local_module_names(struct local_module *module); /* its INDEX_OF_NAMES, or NULL */
size_t local_module_find_starts(struct local_module *module, uint64_t address,
                                struct source_frame frames[INDEX_INLINE_DEPTH_MAX],
                                struct source_start starts[INDEX_INLINE_DEPTH_MAX]);
bool local_module_find_data(struct local_module *module, uint64_t address,
                            struct source_variable *variable);
bool local_module_find_local(struct local_module *module, uint64_t address, size_t number,
                             struct source_local *local);
