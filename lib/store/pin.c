#include "lib/store/pin.h"

#include <fcntl.h>
#include <string.h>

#include "lib/base/hash.h"

/* An offset is a hash of the outermost run, followed by the low bits of a sequence number. */
enum {
    SEQUENCE_BITS = 40,
    RUN_BITS = 22,
};
static const uint64_t sequences = UINT64_C(1) << SEQUENCE_BITS;

static off_t offset_of(const char *run, uint64_t sequence)
{
    uint64_t hash = hash_bytes(run, strcspn(run, ".")) % (UINT64_C(1) << RUN_BITS);
    return (off_t)(hash << SEQUENCE_BITS | sequence % sequences);
}

void pin_reports(const struct store *store, const char *run, uint64_t after)
{
    off_t start = offset_of(run, after + 1), end = offset_of(run, sequences - 1) + 1;
    fcntl(store->directory, F_OFD_SETLK,
          &(struct flock){.l_type = F_RDLCK, .l_start = start, .l_len = end - start});
    if (start)
        fcntl(store->directory, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK, .l_len = start});
}

/* A length of 0 stands for all. */
static bool is_locked(const struct store *store, off_t start, off_t length)
{
    struct flock range = {.l_type = F_WRLCK, .l_start = start, .l_len = length};
    return fcntl(store->directory, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

bool pin_exists(const struct store *store)
{
    return is_locked(store, 0, 0);
}

bool pin_holds(const struct store *store, const struct catalog_entry *entry)
{
    const char *run = entry->fields[CATALOG_RUN];
    return *run && is_locked(store, offset_of(run, entry->sequence), 1);
}
