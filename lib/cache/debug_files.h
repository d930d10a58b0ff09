/* The cache's debug roots and downloads, for one who needs a module's files and not its index. */
#pragma once

#include "lib/cache/cache.h"

/* In the order of the search; NULL after the last. */
const char *cache_debug_root(const struct cache *cache, size_t number);

bool cache_can_download(const struct cache *cache);

/* Downloads the module's debug file, or the program or library itself, into the last debug root,
 * and waits for that. Returns whether a file has come that was not there. */
bool cache_download(struct cache *cache, const struct module_file *module, bool wants_program);
