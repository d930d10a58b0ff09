#include "daemon/store/follower.h"

#include <unistd.h>

int follower_init(struct follower *follower, const char *state_directory, bool create)
{
    struct catalog catalog = {0};
    follower->directory = state_directory;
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

static bool is_gone(const struct store *store)
{
    struct stat status;
    return fstat(store->reports, &status) < 0 || status.st_nlink == 0;
}

void follower_poll(struct follower *follower,
                   int (*visit)(void *context, const struct catalog_entry *entry), void *context)
{
    if (is_gone(&follower->store) && access(follower->directory, R_OK | X_OK) == 0) {
        store_deinit(&follower->store);
        store_init(&follower->store, follower->directory, false);
    }
    struct catalog catalog;
    if (catalog_open(&catalog, follower->store.directory) < 0)
        return;
    struct catalog_query query = {.limit = UINT64_MAX, .after = follower->sequence};
    if (catalog_visit(&catalog, &query, visit, context) == 0)
        follower->sequence = catalog_totals(&catalog).sequence;
    catalog_close(&catalog);
}
