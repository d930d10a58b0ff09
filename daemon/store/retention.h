/* Which reports go when the store is over its limits.
 *
 * Reports past the age limit go first. Then each bug gives up its older reports before any bug
 * gives up its newest, so a flood of one bug never evicts the only report of another. */
#pragma once

#include "daemon/store/store.h"

#define RETENTION_UNLIMITED UINT64_MAX

struct retention {
    uint64_t count, bytes, seconds;
};

struct retention_removed {
    uint64_t count, bytes;
};

/* These need the store's lock, and add to `removed`. */

/* Removes reports until the limits hold. */
int retention_prune(struct store *store, const struct retention *limits,
                    struct retention_removed *removed);

/* For a writer, after each report: does nothing until count or size is over its limit, or
 * `check_age` is set, and then frees a tenth more, so that the work is not repeated at once. */
int retention_enforce(struct store *store, const struct retention *limits, bool check_age,
                      struct retention_removed *removed);
