/* Which code each unit claims, by the ranges of its first DIE. .debug_aranges is never read: clang
 * leaves it out, and tools that rewrite a module leave it wrong. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"

static inline bool unit_is_padding(struct interval extent)
{
    return extent.end - extent.start <= sizeof(uint32_t);
}

static inline bool unit_can_have_code(const struct die *root)
{
    unsigned tag = root->abbreviation->tag;
    return tag == DW_TAG_compile_unit || tag == DW_TAG_skeleton_unit;
}

/* Adds the live ranges of a unit's first DIE. Returns false if the unit can have code outside them,
 * and so claims every address. `root->abbreviation` is stale afterwards. */
bool claims_read(const struct die *root, const interval_vector *code, size_t owner,
                 interval_vector *ranges);

/* What the first DIEs of a file say. The owner of each interval is the number of its unit. All zero
 * is an empty list. */
struct claims {
    size_t unit_count, skeleton_count;
    interval_vector code;          /* in the order of the units */
    interval_vector address_bases; /* where each unit's share of .debug_addr starts; sorted */
    bool has_lines;
    bool is_complete; /* until then, `address_bases` is not sorted */
};

/* These two go on where the claims end. The first needs the file prepared, adds units until they
 * make up `size` bytes, and returns whether there was any. */
bool claims_add_next(struct claims *claims, struct debug_file *file, const interval_vector *code,
                     uint64_t size);
void claims_add_rest(struct claims *claims, struct debug_file *file, const interval_vector *code,
                     unsigned threads);
void claims_deinit(struct claims *claims);
