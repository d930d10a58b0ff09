#include "lib/store/replacements.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/span.h"

#define PREFIX "replacing-"

enum {
    /* A batch waits for the disk twice, and is what an interruption loses. The last one must be
     * removed, so it stays small beside the work that has been done. */
    BATCH_LEAST = 256,
    BATCH_MOST = 8192,
    BATCHES_DONE_LEAST = 16,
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

/* Opens an old copy's file if nobody else can see it: it has no other name, and the kernel grants a
 * lease only on a file that is open nowhere else. One who opens it meanwhile causes a signal, and
 * SIGURG is ignored. */
static int open_unshared(int folder, const char *name)
{
    AUTO_CLOSE int fd =
        openat(folder, name, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || status.st_nlink != 1)
        return -1;
    if (fcntl(fd, F_SETSIG, SIGURG) < 0 || fcntl(fd, F_SETLEASE, F_WRLCK) < 0)
        return -1;
    return take_fd(&fd);
}

static int write_over(int folder, const char *name, const struct buffer *content)
{
    AUTO_CLOSE int fd = open_unshared(folder, name);
    if (fd < 0) {
        if (unlinkat(folder, name, 0) < 0 && errno != ENOENT)
            return negative_errno();
        return file_save(folder, name, content->data, content->size);
    }
    int error = file_write_all(fd, content->data, content->size);
    if (error == 0 && ftruncate(fd, (off_t)content->size) < 0)
        error = negative_errno();
    return error;
}

/* What a user has put beside an old copy must not pass to another report. */
static int remove_other_files(int folder)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(folder, ".", &files);
    for (struct dirent *file; error == 0 && (file = readdir(files));)
        if (strcmp(file->d_name, STORE_TEXT_NAME) != 0 &&
            strcmp(file->d_name, STORE_JSON_NAME) != 0 && file->d_type != DT_DIR)
            unlinkat(folder, file->d_name, 0);
    return error;
}

static int write_copy(const struct replacements *batch, const char *slot,
                      const struct store_item *item)
{
    if (mkdirat(batch->reports, slot, 0700) == 0)
        return store_item_save(item, batch->reports, slot);
    if (errno != EEXIST)
        return negative_errno();
    AUTO_CLOSE int folder = openat(batch->reports, slot, DIRECTORY_FLAGS);
    int error = folder < 0 ? negative_errno() : remove_other_files(folder);
    if (error == 0)
        error = write_over(folder, STORE_TEXT_NAME, &item->text);
    if (error == 0)
        error = write_over(folder, STORE_JSON_NAME, &item->json);
    return error;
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

static void close_batch(struct replacements *batch)
{
    cleanup_close(&batch->reports);
    cleanup_close(&batch->folder);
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
    if (unsynced < 0)
        close_batch(batch);
    arena_deinit(&batch->arena);
    batch->arena = (struct arena){0};
    batch->items = NULL;
    batch->count = 0;
    return error < 0 ? error : unsynced;
}

static bool is_due(const struct replacements *batch)
{
    if (batch->count == BATCH_MOST || clock_monotonic() - batch->started > BATCH_MICROSECONDS)
        return true;
    return batch->count >= BATCH_LEAST && batch->count >= batch->replaced / BATCHES_DONE_LEAST;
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
    if (!batch->count)
        batch->started = clock_monotonic();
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
    int error = batch->count ? carry_out(batch) : 0;
    if (batch->folder >= 0)
        remove_batch(batch->store, batch->name, batch->folder);
    close_batch(batch);
    return error;
}
