#include "lib/store/follower.h"

#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/store/pin.h"

enum {
    ID_LENGTH = REPORT_ID_TEXT_SIZE - 1,
    REMEMBERED_SLACK = 4096,
};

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
    follower->has_passed_any |= follower->sequence > 0;
}

static int remember(void *context, const struct catalog_entry *entry)
{
    struct follower *follower = context;
    const char *id = arena_copy_text(&follower->arena, entry->fields[CATALOG_ID], ID_LENGTH);
    return *id ? table_put(&follower->seen, id, ID_LENGTH, follower) : -ENOMEM;
}

static bool is_passed(const void *follower, const struct catalog_entry *entry)
{
    return entry->sequence <= ((const struct follower *)follower)->sequence;
}

/* Starts the memory again from the reports that are stored now, which keeps it as small as they. */
static int remember_stored(struct follower *follower)
{
    struct follower fresh = {0};
    struct catalog_query query = {.range = CATALOG_NEWEST_FIRST,
                                  .fields = CATALOG_FIELD(ID),
                                  .wanted = is_passed,
                                  .criteria = follower};
    int error = catalog_scan(&follower->store.catalog, &query, remember, &fresh);
    struct follower *dropped = error < 0 ? &fresh : follower;
    table_deinit(&dropped->seen);
    arena_deinit(&dropped->arena);
    if (error == 0) {
        follower->seen = fresh.seen;
        follower->arena = fresh.arena;
    }
    return error;
}

static int skip_catalog(struct follower *follower)
{
    move_to_end(follower);
    return remember_stored(follower);
}

int follower_skip(struct follower *follower)
{
    follower->received = clock_real();
    int error = store_refresh(&follower->store);
    if (error < 0)
        return error;
    error = skip_catalog(follower);
    if (store_heal(&follower->store))
        error = skip_catalog(follower);
    return error < 0 ? log_error(error, "cannot read the catalog in %s", follower->directory) : 0;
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
    const struct follower *follower = poll->follower;
    if (entry->sequence > poll->last_sequence ||
        table_get(&follower->seen, entry->fields[CATALOG_ID], ID_LENGTH))
        return false;
    if (follower->run)
        return text_starts(entry->fields[CATALOG_RUN], follower->run);
    return entry->state == CATALOG_STORED || entry->received >= poll->after_time;
}

static int take(void *context, const struct catalog_entry *entry)
{
    const struct poll *poll = context;
    struct follower *follower = poll->follower;
    if (entry->received > follower->received)
        follower->received = entry->received;
    if (table_get(&follower->seen, entry->fields[CATALOG_ID], ID_LENGTH))
        return 0;
    if ((follower->run || entry->state == CATALOG_STORED) && remember(follower, entry) < 0)
        return -ENOMEM;
    return poll->visit(poll->context, entry);
}

static int poll_catalog(struct follower *follower, catalog_visitor *visit, void *context)
{
    struct catalog *catalog = &follower->store.catalog;
    bool is_same = *catalog->name && strcmp(catalog->name, follower->catalog) == 0 &&
                   catalog->totals.sequence >= follower->sequence;
    if (is_same && catalog->totals.sequence == follower->sequence)
        return 0;
    bool may_repeat = !is_same && follower->has_passed_any;
    struct poll poll = {follower, may_repeat ? follower->received + 1 : 0, catalog->totals.sequence,
                        visit, context};
    struct catalog_query query = {
        .range = follower->run && !is_same ? CATALOG_OF_RUN : CATALOG_AFTER,
        .number = is_same ? follower->sequence : 0,
        .text = follower->run,
        .fields = CATALOG_FIELD(ID) | CATALOG_FIELD(RUN),
        .wanted = is_wanted,
        .criteria = &poll,
    };
    int error = catalog_visit(catalog, &query, UINT64_MAX, take, &poll);
    if (error < 0)
        return error;
    move_to_end(follower);
    if (!follower->run && follower->seen.count > 2 * catalog->totals.count + REMEMBERED_SLACK)
        return remember_stored(follower);
    return 0;
}

int follower_poll(struct follower *follower, catalog_visitor *visit, void *context)
{
    bool has_moved = !follower->run && !store_is_in_place(&follower->store);
    if ((has_moved || store_is_gone(&follower->store)) &&
        access(follower->directory, R_OK | X_OK) == 0) {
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
