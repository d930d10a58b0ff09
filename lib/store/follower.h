/* Following a store: each report that is published from now on, once. */
#pragma once

#include "lib/store/store.h"

struct follower {
    struct store store;
    const char *directory;
    const char *run;   /* whose reports are pinned until they are seen, or NULL */
    uint64_t sequence; /* of the last line seen */
    uint64_t received; /* the latest time of such a line, or else the start of following */
};

/* As store_init. Call follower_deinit in either case. The store may come into being later, or be
 * removed and made again, so `state_directory` must outlive the follower. */
int follower_init(struct follower *follower, const char *state_directory, bool create);
void follower_deinit(struct follower *follower);

/* Keeps retention from removing a report of this run that has not been visited yet. */
void follower_pin(struct follower *follower, const char *run);

/* Has the next poll start with the oldest report. */
void follower_rewind(struct follower *follower);

/* Calls `visit` for each report that has been published since the last call, by time of
 * receipt. It must return 0. */
void follower_poll(struct follower *follower,
                   int (*visit)(void *context, const struct catalog_entry *entry), void *context);
