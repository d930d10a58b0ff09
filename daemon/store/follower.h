/* Following a store: each report that is published from now on, once. */
#pragma once

#include "daemon/store/store.h"

struct follower {
    struct store store;
    uint64_t sequence; /* of the last line seen */
};

/* As store_init. Call follower_deinit in either case. */
int follower_init(struct follower *follower, const char *state_directory, bool create);
void follower_deinit(struct follower *follower);

/* Calls `visit` for each report that has been published since the last call. */
void follower_poll(struct follower *follower,
                   void (*visit)(void *context, const struct catalog_entry *entry), void *context);
