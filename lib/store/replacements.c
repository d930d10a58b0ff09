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
    BATCH_MOST = 8192,
    BATCH_MICROSECONDS = 5 * MICROSECONDS_PER_SECOND,
    SLOT_NAME_SIZE = 24,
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
    AUTO_BUFFER struct buffer slots = {0};
    for (struct dirent *copy; copies && (copy = readdir(copies));)
        if (*copy->d_name != '.')
            buffer_add(&slots, copy->d_name, strlen(copy->d_name) + 1);
    sync_in_threads(reports, &slots, file_remove_directory);
    unlinkat(folder, STORE_REPORTS_NAME, AT_REMOVEDIR);
    unlinkat(store->directory, name, AT_REMOVEDIR);
}

void replacements_init(struct replacements *batch, struct store *store)
{
    *batch = (struct replacements){.store = store, .folder = -1, .reports = -1};
    AUTO_DIRECTORY DIR *files = NULL;
    file_list_directory(store->directory, ".", &files);
    for (struct dirent *file; files && (file = readdir(files));) {
        if (!text_starts(file->d_name, PREFIX))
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
    batch->started = clock_monotonic();
    return 0;
}

static int start(struct replacements *batch)
{
    int error = try_to_start(batch);
    return error == -ENOENT ? try_to_start(batch) : error;
}

/* A copy's folder is named by its place in the batch. */
static const char *name_slot(size_t number, char name[SLOT_NAME_SIZE])
{
    snprintf(name, SLOT_NAME_SIZE, "%zu", number);
    return name;
}

static int write_copy(const struct replacements *batch, const char *slot,
                      const struct store_item *item)
{
    if (mkdirat(batch->reports, slot, 0700) < 0)
        return negative_errno();
    return store_item_save(item, batch->reports, slot);
}

struct turn {
    struct replacements *batch;
    size_t next; /* A turn can be taken again, and a second exchange would undo the first. */
};

static int exchange(struct replacements *batch, size_t number)
{
    const struct replacement *item = &batch->items[number];
    char slot[SLOT_NAME_SIZE];
    struct store *store = batch->store;
    const char *id = item->entry.fields[CATALOG_ID];
    uint64_t sequence = catalog_find_stored(&store->catalog, &item->entry);
    if (store->catalog.database.error)
        return store->catalog.database.error;
    if (!sequence || store_measure(store, id) != item->old_size) {
        batch->overtaken++;
        return 0;
    }
    if (renameat2(batch->reports, name_slot(number, slot), store->reports, id, RENAME_EXCHANGE) <
        0) {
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
        error = exchange(turn->batch, turn->next);
        turn->next += error == 0;
    }
    return error;
}

static void *remove_old_copies(void *context)
{
    struct replacements *batch = context;
    remove_batch(batch->store, batch->removal.name, batch->removal.folder);
    close(batch->removal.folder);
    return NULL;
}

static void wait_for_removal(struct replacements *batch)
{
    if (batch->removal.is_running)
        pthread_join(batch->removal.thread, NULL);
    batch->removal.is_running = false;
}

/* Freeing blocks mostly waits for the disk, so it goes on beside the next batch. */
static void start_removal(struct replacements *batch)
{
    wait_for_removal(batch);
    memcpy(batch->removal.name, batch->name, sizeof batch->name);
    batch->removal.folder = take_fd(&batch->folder);
    batch->removal.is_running =
        pthread_create(&batch->removal.thread, NULL, remove_old_copies, batch) == 0;
    if (!batch->removal.is_running)
        remove_old_copies(batch);
}

/* Old copies that may still be in use on the disk are left alone, for a later command to remove. */
static int carry_out(struct replacements *batch)
{
    struct store *store = batch->store;
    int error = sync_group_finish(&batch->unsynced, batch->folder);
    for (struct turn turn = {batch, 0}; error == 0 && turn.next < batch->count;)
        error = store_write(store, exchange_some, &turn);
    int unsynced = sync_group_finish(&(struct sync_group){0}, store->directory);
    if (unsynced == 0)
        unsynced = sync_descriptor(batch->reports);
    if (unsynced == 0)
        start_removal(batch);
    cleanup_close(&batch->reports);
    cleanup_close(&batch->folder);
    arena_deinit(&batch->arena);
    batch->arena = (struct arena){0};
    batch->items = NULL;
    batch->count = 0;
    return error < 0 ? error : unsynced;
}

static bool is_due(const struct replacements *batch)
{
    return batch->count == BATCH_MOST || clock_monotonic() - batch->started > BATCH_MICROSECONDS;
}

int replacements_add(struct replacements *batch, struct store_item *item, uint64_t old_size)
{
    /* A survey, and any other process that is replacing it, tell a new copy by its size. */
    if (item->text.size + item->json.size == old_size) {
        item->json.data[item->json.size - 1] = ' ';
        buffer_add_char(&item->json, '\n');
    }
    char slot[SLOT_NAME_SIZE];
    int error = batch->folder < 0 ? start(batch) : 0;
    if (error == 0)
        error =
            item->json.failed ? -ENOMEM : write_copy(batch, name_slot(batch->count, slot), item);
    if (error < 0)
        return error;
    struct replacement added = {item->entry, old_size};
    added.entry.bytes = item->text.size + item->json.size;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++) {
        const char *field = added.entry.fields[i];
        added.entry.fields[i] = arena_copy_string(&batch->arena, field);
    }
    if (batch->arena.failed ||
        !arena_append(&batch->arena, &batch->items, &batch->count, sizeof added))
        return -ENOMEM;
    batch->items[batch->count - 1] = added;
    sync_group_add(&batch->unsynced, slot);
    return is_due(batch) ? carry_out(batch) : 0;
}

int replacements_finish(struct replacements *batch)
{
    int error = batch->folder >= 0 ? carry_out(batch) : 0;
    wait_for_removal(batch);
    return error;
}
