/* Following a store: each report that is published, once, even if it is only counted. */
#pragma once

#include "lib/base/table.h"
#include "lib/store/store.h"

struct follower {
    struct store store;
    const char *directory;
    char catalog[CATALOG_NAME_SIZE]; /* the name of the one that `sequence` belongs to */
    uint64_t sequence;               /* of the last entry seen */
    bool has_passed_any;
    const char *run;
    /* In a new catalog, what has been seen is told by its id, since an import brings old times.
     * Without a run, only stored reports are remembered, and the others are told by their time. */
    struct table seen;
    struct arena arena;
    uint64_t received;
};

/* As store_init. Call follower_deinit in either case. The store may come into being later, or be
 * removed and made again, so `state_directory` must outlive the follower. It starts with the oldest
 * report. */
int follower_init(struct follower *follower, const char *state_directory, bool create);
void follower_deinit(struct follower *follower);

/* Has it follow only a new run, and the runs inside that. Retention then spares their reports until
 * they have been visited. The catalog is not opened yet, so the process may still fork. */
void follower_pin(struct follower *follower, const char *run);

/* Has it pass over the reports that are there now. Logs its errors. */
int follower_skip(struct follower *follower);

/* Calls `visit` for each report that has been published since the last call, by time of receipt.
 * It must return 0. After an error some may be missing, which the next call makes up for. */
int follower_poll(struct follower *follower, catalog_visitor *visit, void *context);
