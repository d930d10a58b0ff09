#include "lib/store/follower.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/store/pin.h"

int follower_init(struct follower *follower, const char *state_directory, bool create)
{
    *follower = (struct follower){.directory = state_directory};
    return store_init(&follower->store, state_directory, create);
}

void follower_deinit(struct follower *follower)
{
    store_deinit(&follower->store);
    table_deinit(&follower->seen);
    arena_deinit(&follower->arena);
}

void follower_pin(struct follower *follower, const char *run)
{
    follower->run = run;
    pin_reports(&follower->store, run, follower->sequence);
}

static void move_to_end(struct follower *follower)
{
    memcpy(follower->catalog, follower->store.catalog.name, sizeof follower->catalog);
    follower->sequence = follower->store.catalog.totals.sequence;
}

int follower_skip(struct follower *follower)
{
    follower->received = clock_real();
    int error = store_refresh(&follower->store);
    move_to_end(follower);
    return error;
}

struct poll {
    struct follower *follower;
    uint64_t after_time, last_sequence;
    catalog_visitor *visit;
    void *context;
};

static bool is_wanted(const void *criteria, const struct catalog_entry *entry)
{
    const struct poll *poll = criteria;
    const char *run = poll->follower->run;
    return entry->sequence <= poll->last_sequence &&
           (run ? strncmp(entry->fields[CATALOG_RUN], run, strlen(run)) == 0
                : entry->received >= poll->after_time);
}

static int take(void *context, const struct catalog_entry *entry)
{
    const struct poll *poll = context;
    struct follower *follower = poll->follower;
    if (entry->received > follower->received)
        follower->received = entry->received;
    if (follower->run) {
        const char *id = entry->fields[CATALOG_ID];
        if (table_get(&follower->seen, id, strlen(id)))
            return 0;
        id = arena_copy_text(&follower->arena, id, strlen(id));
        if (!*id || table_put(&follower->seen, id, strlen(id), follower) < 0)
            return -ENOMEM;
    }
    return poll->visit(poll->context, entry);
}

static int poll_catalog(struct follower *follower, catalog_visitor *visit, void *context)
{
    struct catalog *catalog = &follower->store.catalog;
    bool is_same = *catalog->name && strcmp(catalog->name, follower->catalog) == 0 &&
                   catalog->totals.sequence >= follower->sequence;
    if (is_same && catalog->totals.sequence == follower->sequence)
        return 0;
    struct poll poll = {follower, is_same ? 0 : follower->received + 1, catalog->totals.sequence,
                        visit, context};
    struct catalog_query query = {
        .range = follower->run && !is_same ? CATALOG_OF_RUN : CATALOG_AFTER,
        .number = is_same ? follower->sequence : 0,
        .text = follower->run,
        .fields = CATALOG_FIELD(RUN),
        .wanted = is_wanted,
        .criteria = &poll,
    };
    int error = catalog_visit(catalog, &query, UINT64_MAX, take, &poll);
    if (error == 0)
        move_to_end(follower);
    return error;
}

int follower_poll(struct follower *follower, catalog_visitor *visit, void *context)
{
    if (store_is_gone(&follower->store) && access(follower->directory, R_OK | X_OK) == 0) {
        store_deinit(&follower->store);
        store_init(&follower->store, follower->directory, false);
    }
    if (store_is_gone(&follower->store))
        return 0;
    int error = store_refresh(&follower->store);
    if (error < 0)
        return error;
    error = poll_catalog(follower, visit, context);
    if (store_heal(&follower->store))
        error = poll_catalog(follower, visit, context);
    if (follower->run)
        follower_pin(follower, follower->run);
    if (error < 0)
        return log_error(error, "cannot read the catalog in %s", follower->directory);
    return follower->run && follower->store.lacks_counts ? -ENODATA : 0;
}
