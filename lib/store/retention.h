/* Which reports go when the store is over its limits.
 *
 * Reports past the age limit go first. Then each bug gives up its older reports before any bug
 * gives up its newest, so a flood of one bug never evicts the only report of another. */
#pragma once

#include "lib/store/store.h"

#define RETENTION_UNLIMITED UINT64_MAX

struct retention {
    uint64_t count, bytes, seconds;
};

struct retention_removed {
    uint64_t count, bytes;
};

/* The reports that a pruning is about. The others stay, and do not count towards its limits. */
struct retention_scope {
    bool (*covers)(const void *context, const struct catalog_entry *entry); /* NULL for all */
    const void *context;
    bool dry_run; /* only count what would go */
};

/* These need the store's lock, and add to `removed`. */

/* Removes reports until the limits hold. */
int retention_prune(struct store *store, const struct retention *limits,
                    const struct retention_scope *scope, struct retention_removed *removed);

/* For a writer, after each report: does nothing until count or size is over its limit, or
 * `check_age` is set, and then frees a tenth more, so that the work is not repeated at once. Pinned
 * reports stay. */
int retention_enforce(struct store *store, const struct retention *limits, bool check_age,
                      struct retention_removed *removed);
