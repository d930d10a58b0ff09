#include "lib/store/replacements.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

#define PREFIX "replacing-"

enum {
    /* A batch waits for the disk twice, and is what an interruption loses. */
    BATCH_REPORTS = 8192,
    BATCH_MICROSECONDS = 5 * MICROSECONDS_PER_SECOND,
    TURN_REPORTS = 512,
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW,
};

struct replacement {
    struct catalog_entry entry;
    uint64_t old_size;
};

/* The caller has the lock of `folder`. */
static void remove_batch(const struct store *store, const char *name, int folder)
{
    AUTO_CLOSE int reports = openat(folder, STORE_REPORTS_NAME, DIRECTORY_FLAGS);
    AUTO_DIRECTORY DIR *copies = NULL;
    file_list_directory(reports, ".", &copies);
    for (struct dirent *copy; copies && (copy = readdir(copies));)
        if (catalog_is_id(copy->d_name))
            file_remove_directory(reports, copy->d_name);
    unlinkat(folder, STORE_REPORTS_NAME, AT_REMOVEDIR);
    unlinkat(store->directory, name, AT_REMOVEDIR);
}

void replacements_init(struct replacements *batch, struct store *store)
{
    *batch = (struct replacements){.store = store, .folder = -1, .reports = -1};
    AUTO_DIRECTORY DIR *files = NULL;
    file_list_directory(store->directory, ".", &files);
    for (struct dirent *file; files && (file = readdir(files));) {
        if (!span_starts(span_of(file->d_name), PREFIX))
            continue;
        AUTO_CLOSE int folder = openat(store->directory, file->d_name, DIRECTORY_FLAGS);
        /* Its process may have been killed before it had synced an exchange. */
        if (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) == 0 &&
            sync_descriptor(store->reports) == 0)
            remove_batch(store, file->d_name, folder);
    }
}

/* -ENOENT if another process has taken the new folder for an abandoned one. */
static int try_to_start(struct replacements *batch)
{
    int directory = batch->store->directory;
    batch->started = clock_monotonic();
    snprintf(batch->name, sizeof batch->name, PREFIX "%" PRIx64 "-%d", clock_real(), getpid());
    if (mkdirat(directory, batch->name, 0700) < 0)
        return negative_errno();
    AUTO_CLOSE int folder = openat(directory, batch->name, DIRECTORY_FLAGS);
    if (folder < 0)
        return negative_errno();
    if (flock(folder, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? -ENOENT : negative_errno();
    if (mkdirat(folder, STORE_REPORTS_NAME, 0700) < 0)
        return negative_errno();
    batch->reports = openat(folder, STORE_REPORTS_NAME, DIRECTORY_FLAGS);
    if (batch->reports < 0)
        return negative_errno();
    batch->folder = take_fd(&folder);
    return 0;
}

static int start(struct replacements *batch)
{
    int error = try_to_start(batch);
    return error == -ENOENT ? try_to_start(batch) : error;
}

static int write_copy(const struct replacements *batch, const struct store_item *item)
{
    const char *id = item->entry.fields[CATALOG_ID];
    if (mkdirat(batch->reports, id, 0700) < 0)
        return negative_errno();
    return store_item_save(item, batch->reports, id);
}

int replacements_add(struct replacements *batch, struct store_item *item, uint64_t old_size)
{
    /* A survey, and any other process that is replacing it, tell a new copy by its size. */
    if (item->text.size + item->json.size == old_size) {
        item->json.data[item->json.size - 1] = ' ';
        buffer_add_char(&item->json, '\n');
    }
    int error = batch->folder < 0 ? start(batch) : 0;
    if (error == 0)
        error = item->json.failed ? -ENOMEM : write_copy(batch, item);
    batch->overtaken += error == -EEXIST;
    if (error < 0)
        return error == -EEXIST ? 0 : error;
    struct replacement added = {item->entry, old_size};
    added.entry.bytes = item->text.size + item->json.size;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++) {
        const char *field = added.entry.fields[i];
        added.entry.fields[i] = arena_copy_text(&batch->arena, field, strlen(field));
    }
    if (batch->arena.failed ||
        !arena_append(&batch->arena, &batch->items, &batch->count, sizeof added))
        return -ENOMEM;
    batch->items[batch->count - 1] = added;
    sync_group_add(&batch->unsynced, added.entry.fields[CATALOG_ID]);
    if (batch->count == BATCH_REPORTS || clock_monotonic() - batch->started > BATCH_MICROSECONDS)
        return replacements_finish(batch);
    return 0;
}

struct turn {
    struct replacements *batch;
    size_t next; /* A turn can be taken again, and a second exchange would undo the first. */
};

static int exchange(struct replacements *batch, const struct replacement *item)
{
    struct store *store = batch->store;
    const char *id = item->entry.fields[CATALOG_ID];
    uint64_t sequence = catalog_find_stored(&store->catalog, &item->entry);
    if (store->catalog.database.error)
        return store->catalog.database.error;
    if (!sequence || store_measure(store, id) != item->old_size) {
        batch->overtaken++;
        return 0;
    }
    if (renameat2(batch->reports, id, store->reports, id, RENAME_EXCHANGE) < 0) {
        batch->overtaken += errno == ENOENT;
        return errno == ENOENT ? 0 : negative_errno();
    }
    batch->replaced++;
    catalog_update_stored(&store->catalog, sequence, &item->entry);
    return 0;
}

static int exchange_some(struct store *store, void *context)
{
    struct turn *turn = context;
    if (store->is_bypassing)
        return -EBUSY;
    int error = store_announce_changes(store);
    for (size_t i = 0; error == 0 && i < TURN_REPORTS && turn->next < turn->batch->count; i++) {
        error = exchange(turn->batch, &turn->batch->items[turn->next]);
        turn->next += error == 0;
    }
    return error;
}

int replacements_finish(struct replacements *batch)
{
    if (batch->folder < 0)
        return 0;
    struct store *store = batch->store;
    int error = sync_group_finish(&batch->unsynced, batch->folder);
    for (struct turn turn = {batch, 0}; error == 0 && turn.next < batch->count;)
        error = store_write(store, exchange_some, &turn);
    int unsynced = sync_group_finish(&(struct sync_group){0}, store->directory);
    if (unsynced == 0)
        remove_batch(store, batch->name, batch->folder);
    cleanup_close(&batch->reports);
    cleanup_close(&batch->folder);
    arena_deinit(&batch->arena);
    batch->arena = (struct arena){0};
    batch->items = NULL;
    batch->count = 0;
    return error < 0 ? error : unsynced;
}
