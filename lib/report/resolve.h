/* From a raw report to a finished one: adjust, look up, fill. */
#pragma once

#include "lib/report/report.h"

/* The modules that a report had when this was made, by their addresses. It lies in the arena. */
struct address_map {
    struct module_extent *extents;
    size_t count;
};

struct address_map report_map_modules(struct report *report);

/* The number of the first module that covers `address`, or REPORT_NO_MODULE. */
int address_map_find(const struct address_map *map, uint64_t address);

/* Gives each frame and placeholder that names no module the first one that covers its address.
 * Fails the report past REPORT_NAMES_MAX. */
void report_bind_modules(struct report *report);

/* For tools that work without a daemon: gets the symbols that are lacking, and has their misses
 * read. It waits for the indexer. */
int report_get_symbols(struct report *report, struct cache *cache);

/* Needs the `symbols` of each module; frames in one that has none get a reason. Returns 0 or
 * -ENOMEM, or one of two errors after which it is to be called again:
 *
 *     -ENODATA  some symbols have misses, and must be extended
 *     -EBADMSG  it has discarded a damaged index from `cache`, and cleared those `symbols` */
int report_resolve(struct report *report, struct cache *cache);

/* Sets the `field` of each global in a resolved report. Returns 0, or -ENODATA in the same way. */
int report_find_fields(struct report *report, struct cache *cache);

/* -ENODATA if any module's symbols have misses, and otherwise 0. */
int report_check_misses(const struct report *report);

/* Lets go of a module's index, in which a look-up found damage, and has it built again. */
void report_discard_symbols(struct report_module *module, struct cache *cache);

/* For after the names have been used, since they point into files that can be cut short. Discards
 * the symbols that are no longer intact, and then returns -EBADMSG as report_resolve does. */
int report_check_indexes(struct report *report, struct cache *cache);
