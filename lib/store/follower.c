#include "lib/store/follower.h"

#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/store/pin.h"

int follower_init(struct follower *follower, const char *state_directory, bool create)
{
    struct catalog catalog = {0};
    follower->directory = state_directory;
    follower->run = NULL;
    follower->received = clock_real();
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

void follower_pin(struct follower *follower, const char *run)
{
    follower->run = run;
    pin_reports(&follower->store, run, follower->sequence);
}

void follower_rewind(struct follower *follower)
{
    follower->sequence = follower->received = 0;
}

/* A rebuilt catalog has lost the sequence, and has each report's time in its place. */
static bool is_new(const void *criteria, const struct catalog_entry *entry)
{
    const struct follower *follower = criteria;
    return entry->totals.sequence != entry->received || entry->received > follower->received;
}

void follower_poll(struct follower *follower,
                   int (*visit)(void *context, const struct catalog_entry *entry), void *context)
{
    if (store_is_gone(&follower->store) && access(follower->directory, R_OK | X_OK) == 0) {
        store_deinit(&follower->store);
        store_init(&follower->store, follower->directory, false);
    }
    struct catalog catalog;
    if (catalog_open(&catalog, follower->store.directory) < 0)
        return;
    struct catalog_query query = {
        .limit = UINT64_MAX, .after = follower->sequence, .wanted = is_new, .criteria = follower};
    if (catalog_visit(&catalog, &query, visit, context) == 0) {
        follower->sequence = catalog_totals(&catalog).sequence;
        struct catalog_entry last;
        if (catalog_previous(&catalog, &(size_t){catalog.end}, &last) &&
            last.received > follower->received)
            follower->received = last.received;
    }
    catalog_close(&catalog);
    if (follower->run)
        follower_pin(follower, follower->run);
}
