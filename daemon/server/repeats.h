/* What the last reports that were only counted came to. A process that floods sends the same
 * records over and over, and those need not be resolved and signed again. */
#pragma once

#include "lib/base/hash.h"
#include "lib/store/entry.h"

/* All zero is an empty one. */
struct repeats {
    struct repeat *slots;
};

/* Frees its memory. It can be used again. */
void repeats_clear(struct repeats *repeats);

/* `digest` is the wide hash of a report's records. An entry may be left out, or replace another. */
void repeats_add(struct repeats *repeats, const uint8_t digest[HASH_WIDE_SIZE],
                 const struct catalog_entry *entry);

/* The entry of such a report of the last moment, until the next change; or NULL. */
const struct catalog_entry *repeats_find(const struct repeats *repeats,
                                         const uint8_t digest[HASH_WIDE_SIZE]);
