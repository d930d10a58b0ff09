#include "daemon/store/follower.h"

int follower_init(struct follower *follower, const char *state_directory, bool create)
{
    struct catalog catalog = {0};
    int error = store_init(&follower->store, state_directory, create);
    /* Without a catalog, as on a full disk, there is nothing to follow yet. */
    if (error == 0)
        store_open_catalog(&follower->store, &catalog);
    follower->sequence = catalog_totals(&catalog).sequence;
    catalog_close(&catalog);
    return error;
}

void follower_deinit(struct follower *follower)
{
    store_deinit(&follower->store);
}

void follower_poll(struct follower *follower,
                   void (*visit)(void *context, const struct catalog_entry *entry), void *context)
{
    struct catalog catalog;
    if (catalog_open(&catalog, follower->store.directory) < 0)
        return;
    struct catalog_entry entry;
    size_t position = catalog_position_after(&catalog, follower->sequence);
    while (catalog_next(&catalog, &position, &entry)) {
        follower->sequence = entry.totals.sequence;
        visit(context, &entry);
    }
    catalog_close(&catalog);
}
