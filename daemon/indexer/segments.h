/* Which unit describes each address.
 *
 * Several units describe an address if its function is inline or was folded. Linkers keep the first
 * copy, so the first unit with a function there wins; failing that, the first with a line. The rule
 * looks at nothing but the address, so it gives the same winner from any units that include the
 * earlier ones with a claim to it. */
#pragma once

#include "daemon/indexer/dwarf/unit_tables.h"

struct segment {
    uint64_t start, end;
    const struct unit_piece *piece; /* NULL if the unit has only a claim here */
    uint32_t unit;
    bool is_unread; /* the unit must be read before the winner is known */
};

typedef VECTOR(struct segment) segment_vector;

/* Sets `segments` to sorted, disjoint ones. `unread` has the claims of the units that were not
 * read, in the order of their owners. */
void segments_resolve(segment_vector *segments, const unit_vector *units,
                      const interval_vector *unread);

/* The one that holds `address`, or NULL. */
const struct segment *segments_find(const segment_vector *segments, uint64_t address);

static inline bool segment_has_function(const struct segment *segment)
{
    return segment->piece && segment->start < segment->piece->function_end;
}

/* NULL if there is none. */
static inline const struct unit_function *segment_function(const struct segment *segment,
                                                           const unit_vector *units)
{
    return segment_has_function(segment)
               ? &units->items[segment->unit]->functions.items[segment->piece->function]
               : NULL;
}
