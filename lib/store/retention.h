/* Which reports go when the store is over its limits.
 *
 * Reports past the age limit go first. Then each bug gives up its older reports before any bug
 * gives up its newest, so a flood of one bug never evicts the only report of another. Damaged
 * reports are set aside beforehand, so that none is kept in place of a whole one. */
#pragma once

#include "lib/store/store.h"

/* Each can be STORE_UNLIMITED. */
struct retention {
    uint64_t count, bytes, seconds;
    uint64_t per_bug;  /* for store_publish */
    uint64_t unstored; /* entries of counted and pruned reports */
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

/* These are for a writer's turn, and add to `removed`. */

/* Removes reports until the limits hold. */
int retention_prune(struct store *store, const struct retention *limits,
                    const struct retention_scope *scope, struct retention_removed *removed);

/* For a writer, after each report: does nothing until count or size is over its limit, or
 * `check_age` is set, and then frees a tenth more, so that the work is not repeated at once. That
 * can take long, so it stops short once the limits hold and `is_wanted` is set. Pinned reports
 * stay. It also moves the oldest entries of reports that are not stored into their bugs' history.
 */
int retention_enforce(struct store *store, const struct retention *limits, bool check_age,
                      const _Atomic bool *is_wanted, struct retention_removed *removed);
