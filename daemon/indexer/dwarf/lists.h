/* Range lists and location lists, in the layouts of DWARF 2 to 5 and of GNU's split DWARF. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"

/* Adds the ranges of a DIE that start in `code`. The others were discarded by the linker. */
void lists_add_ranges(const struct die *die, const interval_vector *code, size_t owner,
                      interval_vector *ranges);

/* Steps through the expressions of a location attribute, which may be a single one. */
struct location_list {
    const struct unit *unit;
    struct cursor cursor;
    struct value single;
};

struct location_list lists_open_locations(const struct die *die);
bool lists_next_location(struct location_list *list, struct cursor *expression);
