/* The symbols of builds whose files may be on another machine, for a command that looks up many
 * stored reports. Each build is searched for once, and its functions wait for the indexer. */
#pragma once

#include "lib/base/arena.h"
#include "lib/base/table.h"
#include "lib/cache/cache.h"

/* All zero, but for the first two, is an empty one. */
struct builds {
    struct cache *cache;
    bool asks_again; /* for downloads that have failed lately */
    struct table by_id;
    size_t held; /* how many of those have their symbols */
    struct arena arena;
};

void builds_deinit(struct builds *builds);

/* As cache_get, but a file counts only if its build-id or its stamp is the module's. A module that
 * has no stamp gets the time of its build in `stamp.modified_ns`, as far as that can be told. */
int builds_get(struct builds *builds, struct module_file *module, struct symbols **symbols);

/* Opens the build's file in a debug root, from which cache_find_field can read its types. -1 if
 * there is none. */
int builds_open_debug_file(const struct builds *builds, const struct build_id *id);
