#include "lib/store/store.h"

#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/store/catalog_files.h"
#include "lib/store/survey.h"

struct folder_state {
    uint64_t stamp; /* never 0 */
    uint64_t links; /* on most file systems, 2 more than the folders in it; else 1 */
};

/* Times move in ticks, so the links tell more. */
static struct folder_state folder_state(const struct store *store)
{
    struct stat status = {0};
    fstat(store->reports, &status);
    struct file_stamp stamp = file_stamp_of(&status);
    uint64_t facts[] = {stamp.inode, stamp.modified_ns, stamp.changed_ns, status.st_nlink};
    return (struct folder_state){hash_bytes(facts, sizeof facts) | 1, status.st_nlink};
}

static bool is_behind(const struct store *store, struct folder_state folder)
{
    return store->needs_survey || folder.stamp != store->catalog.totals.folder;
}

/* The descriptors keep their numbers, since another thread may be reading through them. */
static int reopen(struct store *store)
{
    struct store fresh;
    int error = store_init(&fresh, store->path, true);
    if (error == 0 && (dup3(fresh.directory, store->directory, O_CLOEXEC) < 0 ||
                       dup3(fresh.reports, store->reports, O_CLOEXEC) < 0))
        error = negative_errno();
    store_deinit(&fresh);
    cleanup_close(&store->lock);
    return error;
}

/* Commits what it finds, and starts another transaction. */
static int catch_up(struct store *store, struct folder_state folder)
{
    struct catalog *catalog = &store->catalog;
    int error = survey_reports(store) ?: catalog_files_merge(store);
    catalog->database.error = catalog->database.error ?: error;
    catalog->totals.folder = store->needs_survey ? 0 : folder.stamp;
    if ((error = catalog_commit(catalog)) < 0) {
        store->needs_survey = true;
        return error;
    }
    catalog_files_remove_merged(store);
    return catalog_begin(catalog);
}

static int begin_turn(struct store *store)
{
    int error = catalog_files_open(store);
    if (error == -ENOENT)
        error = catalog_files_create(store);
    struct folder_state folder = folder_state(store);
    store->has_surveyed = store->has_changed_folder = false;
    error = error ?: catalog_begin(&store->catalog);
    if (error == 0 && is_behind(store, folder))
        error = catch_up(store, folder);
    store->links_before = folder.links;
    store->count_before = store->catalog.totals.count;
    return error;
}

static int lock(struct store *store, int how)
{
    int error = store_is_in_place(store) ? 0 : reopen(store);
    if (error < 0)
        return error;
    if (store->lock < 0)
        store->lock = openat(store->directory, STORE_LOCK_NAME,
                             O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (store->lock < 0 || TEMP_FAILURE_RETRY(flock(store->lock, how)) < 0)
        return negative_errno();
    /* Readers do not wait for a writer's turn, but by this lock they wait for its survey. */
    flock(store->reports, LOCK_EX);
    if ((error = begin_turn(store)) == -EBADMSG)
        error = begin_turn(store);
    flock(store->reports, LOCK_UN);
    if (error < 0) {
        catalog_close(&store->catalog);
        flock(store->lock, LOCK_UN);
    }
    return error;
}

int store_lock(struct store *store)
{
    return lock(store, LOCK_EX);
}

int store_unlock(struct store *store)
{
    struct catalog_totals *totals = &store->catalog.totals;
    if (store->has_changed_folder) {
        struct folder_state folder = folder_state(store);
        store->needs_survey |=
            folder.links > 1 && store->links_before > 1 &&
            folder.links - store->links_before != totals->count - store->count_before;
        totals->folder = store->needs_survey ? 0 : folder.stamp;
    }
    int error = catalog_commit(&store->catalog);
    store->needs_survey |= error < 0;
    flock(store->lock, LOCK_UN);
    return error;
}

static bool has_reports(const struct store *store)
{
    AUTO_DIRECTORY DIR *folders = NULL;
    int error = file_list_directory(store->reports, ".", &folders);
    for (struct dirent *folder; error == 0 && (folder = readdir(folders));)
        if (catalog_is_id(folder->d_name))
            return true;
    return error < 0;
}

static int stand_in(struct store *store)
{
    struct catalog *catalog = &store->catalog;
    catalog_close(catalog);
    int error = catalog_create(catalog, ":memory:") ?: catalog_begin(catalog);
    return error ?: survey_reports(store) ?: catalog_commit(catalog);
}

int store_refresh(struct store *store)
{
    if (store->directory < 0)
        return 0;
    int error = catalog_files_open(store);
    if (error == 0 ? !is_behind(store, folder_state(store))
                   : error == -ENOENT && !has_reports(store))
        return 0;
    error = lock(store, error == 0 ? LOCK_EX | LOCK_NB : LOCK_EX) ?: store_unlock(store);
    if (error == -EWOULDBLOCK) {
        flock(store->reports, LOCK_SH);
        flock(store->reports, LOCK_UN);
        error = catalog_files_open(store);
    }
    if (error == -EROFS || error == -EACCES || error == -EPERM || error == -ENOSPC ||
        error == -EDQUOT || error == -EFBIG)
        error = stand_in(store);
    return error < 0 ? log_error(error, "cannot read the catalog in %s", store->path) : 0;
}

/* The folder is there, but a crash may have come between it and its entry. */
static int publish_again(struct store *store, const struct store_item *item)
{
    int error = store->has_surveyed ? 0 : survey_reports(store);
    return error ?: item->is_placed ? STORE_WRITTEN : STORE_KNOWN;
}

int store_publish(struct store *store, struct store_item *item, uint64_t per_bug)
{
    struct catalog *catalog = &store->catalog;
    struct catalog_entry *entry = &item->entry;
    bool is_full = per_bug != STORE_UNLIMITED &&
                   catalog_count_stored(catalog, entry->fields[CATALOG_SIGNATURE]) >= per_bug;
    if (catalog->database.error)
        return catalog->database.error;
    entry->state = is_full ? CATALOG_COUNTED : CATALOG_STORED;
    entry->bytes = is_full ? 0 : item->text.size + item->json.size;
    if (is_full && (item->is_placed || item->may_be_old) &&
        store_has(store, entry->fields[CATALOG_ID]))
        return publish_again(store, item);
    if (!is_full) {
        int error = item->json.size ? store_place(store, item) : -ENODATA;
        if (error < 0)
            return error == -EEXIST ? publish_again(store, item) : error;
        item->is_placed = store->has_changed_folder = true;
    }
    int added = catalog_add(catalog, entry);
    return added < 0 ? added : !added ? STORE_KNOWN : is_full ? STORE_COUNTED : STORE_WRITTEN;
}

bool store_remove(struct store *store, const struct catalog_entry *entry)
{
    const char *id = entry->fields[CATALOG_ID];
    store->has_changed_folder = true;
    if (file_remove_directory(store->reports, id) < 0 && store_has(store, id))
        return false;
    catalog_mark_pruned(&store->catalog, entry);
    return true;
}
