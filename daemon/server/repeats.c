#include "daemon/server/repeats.h"

#include <stdlib.h>

#include "lib/base/clock.h"

enum {
    SLOT_COUNT = 4096,
    /* New debug info or settings can give the same records another signature. */
    LIFE_MICROSECONDS = 500 * 1000,
};

struct repeat {
    uint8_t digest[HASH_WIDE_SIZE];
    uint64_t expiry;
    struct catalog_entry entry;
    struct buffer fields;
};

static struct repeat *slot_of(const struct repeats *repeats, const uint8_t digest[HASH_WIDE_SIZE])
{
    return &repeats->slots[(digest[0] << 8 | digest[1]) % SLOT_COUNT];
}

void repeats_clear(struct repeats *repeats)
{
    for (size_t i = 0; repeats->slots && i < SLOT_COUNT; i++)
        buffer_deinit(&repeats->slots[i].fields);
    free(repeats->slots);
    repeats->slots = NULL;
}

void repeats_add(struct repeats *repeats, const uint8_t digest[HASH_WIDE_SIZE],
                 const struct catalog_entry *entry)
{
    if (!repeats->slots && !(repeats->slots = calloc(SLOT_COUNT, sizeof *repeats->slots)))
        return;
    struct repeat *slot = slot_of(repeats, digest);
    memcpy(slot->digest, digest, HASH_WIDE_SIZE);
    slot->entry = *entry;
    slot->expiry = catalog_entry_keep(&slot->entry, &slot->fields) < 0
                       ? 0
                       : clock_monotonic() + LIFE_MICROSECONDS;
}

const struct catalog_entry *repeats_find(const struct repeats *repeats,
                                         const uint8_t digest[HASH_WIDE_SIZE])
{
    const struct repeat *slot = repeats->slots ? slot_of(repeats, digest) : NULL;
    return slot && memcmp(slot->digest, digest, HASH_WIDE_SIZE) == 0 &&
                   clock_monotonic() < slot->expiry
               ? &slot->entry
               : NULL;
}
