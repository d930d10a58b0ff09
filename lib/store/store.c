#include "lib/store/store.h"

#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/store/catalog_files.h"
#include "lib/store/lock.h"
#include "lib/store/survey.h"

/* A stamp's low bits are those of store_count_changes, and the rest is a hash. */
enum {
    CHANGES_MASK = 0xffff
};

struct folder_state {
    uint64_t stamp; /* its hash is never 0 */
    uint64_t links; /* on most file systems, 2 more than the folders in it; else 1 */
};

/* A power cut can empty files and leave their folders as they were, so each boot has new stamps. */
static uint64_t hash_of_boot(void)
{
    static _Atomic uint64_t known;
    if (!known) {
        AUTO_BUFFER struct buffer id = {0};
        file_load(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &id);
        known = hash_bytes(buffer_text(&id), id.size) | 1;
    }
    return known;
}

/* Times move in ticks, so the links tell more. */
static struct folder_state folder_state(const struct store *store, uint64_t changes)
{
    struct stat status = {0};
    fstat(store->reports, &status);
    struct file_stamp stamp = file_stamp_of(&status);
    uint64_t facts[] = {stamp.inode,     stamp.modified_ns, stamp.changed_ns,
                        status.st_nlink, changes,           hash_of_boot()};
    uint64_t hash = (hash_bytes(facts, sizeof facts) | 1) * (CHANGES_MASK + 1);
    return (struct folder_state){hash | (changes & CHANGES_MASK), status.st_nlink};
}

static bool is_behind(const struct store *store, struct folder_state folder)
{
    return store->needs_survey || folder.stamp != store->catalog.totals.folder;
}

static void note_stamp(struct store *store, struct folder_state folder)
{
    store->catalog.totals.folder = store->needs_survey ? folder.stamp & CHANGES_MASK : folder.stamp;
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
    AUTO_BUFFER struct buffer merged = {0};
    store_sweep(store);
    int error = survey_reports(store);
    if (error == 0)
        error = survey_check_reports(store, true);
    if (error == 0)
        error = catalog_files_merge(store, &merged);
    if (!catalog->database.error)
        catalog->database.error = error;
    note_stamp(store, folder);
    if ((error = catalog_commit(catalog)) < 0) {
        store->needs_survey = true;
        return error;
    }
    catalog_files_remove_merged(store, &merged);
    return catalog_begin(catalog);
}

static int begin_transaction(struct store *store)
{
    int error = catalog_files_open(store);
    if (error == -ENOENT)
        error = catalog_files_create(store);
    if (error < 0)
        return error;
    store->changes_before = store_count_changes(store);
    struct folder_state folder = folder_state(store, store->changes_before);
    store->has_changed_folder = false;
    error = catalog_begin(&store->catalog);
    if (error == 0 && is_behind(store, folder))
        error = catch_up(store, folder);
    store->links_before = folder.links;
    store->count_before = store->catalog.totals.count;
    return error;
}

/* -EWOULDBLOCK if another still has the writers' lock after `patience_ms`, and -EBUSY if another
 * keeps SQLite from the catalog. */
static int begin_turn(struct store *store, unsigned patience_ms)
{
    int error = store_is_in_place(store) ? 0 : reopen(store);
    if (error < 0)
        return error;
    if (store->lock < 0)
        store->lock = openat(store->directory, STORE_LOCK_NAME,
                             O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (store->lock < 0)
        return negative_errno();
    if ((error = lock_within(store->lock, LOCK_EX, patience_ms)) < 0)
        return error;
    /* Readers do not wait for a writer's turn, but by this lock they wait for its survey. They hold
     * it only for a moment, unless they are suspended. */
    lock_within(store->reports, LOCK_EX, STORE_SHORT_PATIENCE_MS);
    if ((error = begin_transaction(store)) == -EBADMSG)
        error = begin_transaction(store);
    flock(store->reports, LOCK_UN);
    if (error < 0) {
        catalog_close(&store->catalog);
        flock(store->lock, LOCK_UN);
    }
    return error;
}

static int end_turn(struct store *store)
{
    if (store->has_changed_folder) {
        struct folder_state folder = folder_state(store, store->changes_before);
        store->needs_survey |=
            folder.links > 1 && store->links_before > 1 &&
            folder.links - store->links_before != store->catalog.totals.count - store->count_before;
        note_stamp(store, folder);
    }
    int error = catalog_commit(&store->catalog);
    store->needs_survey |= error < 0;
    flock(store->lock, LOCK_UN);
    return error;
}

static bool is_held_by_another(int error)
{
    return error == -EWOULDBLOCK || error == -EBUSY;
}

static int take_turn(struct store *store, int (*work)(struct store *store, void *context),
                     void *context)
{
    int error = begin_turn(store, store_patience_ms(store));
    store->is_held_up = store->is_bypassing = is_held_by_another(error);
    if (store->is_bypassing)
        catalog_close(&store->catalog);
    else if (error < 0)
        return error;
    error = work(store, context);
    int lost = store->is_bypassing ? 0 : end_turn(store);
    return lost < 0 ? lost : error;
}

int store_write(struct store *store, int (*work)(struct store *store, void *context), void *context)
{
    int error = take_turn(store, work, context);
    return store->catalog.database.error == -EBADMSG ? take_turn(store, work, context) : error;
}

int store_announce_changes(struct store *store)
{
    store->has_changed_folder = true;
    store->catalog.totals.folder &= CHANGES_MASK;
    int error = catalog_commit(&store->catalog);
    return error < 0 ? error : catalog_begin(&store->catalog);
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

/* It starts from a copy of the file, which alone has the reports that are not stored. */
int store_stand_in(struct store *store)
{
    struct catalog *catalog = &store->catalog, copy = {0};
    bool is_damaged = catalog->database.error == -EBADMSG;
    int error = is_damaged ? -EBADMSG : catalog_files_open(store);
    store->lacks_counts = error != 0 && error != -ENOENT && error != -EBUSY;
    if (error == 0)
        store->lacks_counts = (error = catalog_copy(&copy, catalog)) < 0;
    catalog_close(catalog);
    if (error < 0) {
        catalog_close(&copy);
        catalog_create(&copy, ":memory:");
    }
    *catalog = copy;
    catalog_begin(catalog);
    survey_reports(store);
    store->lacks_counts |= !catalog_files_read_older(store);
    error = catalog_commit(catalog);
    return error == -EBADMSG && !is_damaged ? store_stand_in(store) : error;
}

/* Another is in the middle of a turn. The catalog as it was before that will do, once that writer
 * has surveyed the folders, and unless they have been changed behind its back. */
static int read_beside_turn(struct store *store)
{
    bool is_surveying = lock_within(store->reports, LOCK_SH, 0) < 0;
    int error = lock_within(store->reports, LOCK_SH, store_patience_ms(store));
    flock(store->reports, LOCK_UN);
    /* That survey began before this command did, and may have missed folders that came between. */
    if (error == 0 && is_surveying && begin_turn(store, store_patience_ms(store)) == 0)
        return end_turn(store);
    if (error == 0)
        error = catalog_files_open(store);
    store->is_held_up = is_held_by_another(error);
    bool is_bypassed = (store->catalog.totals.folder ^ store_count_changes(store)) & CHANGES_MASK;
    if (store->is_held_up || error == -ENOENT || (error == 0 && is_bypassed))
        return store_stand_in(store);
    return error;
}

static bool forbids_writing(int error)
{
    return error == -EROFS || error == -EACCES || error == -EPERM || error == -ENOSPC ||
           error == -EDQUOT || error == -EFBIG;
}

static int refresh(struct store *store)
{
    bool was_damaged = store->catalog.database.error == -EBADMSG;
    int error = catalog_files_open(store);
    store->lacks_counts = false;
    if (error == 0 && !is_behind(store, folder_state(store, store_count_changes(store))))
        return 0;
    if (error == -ENOENT && !has_reports(store))
        return 0;
    if (error != -EBUSY)
        error = begin_turn(store, error == 0 ? 0 : store_patience_ms(store));
    if (error == 0)
        error = end_turn(store);
    if (error == -EWOULDBLOCK)
        return read_beside_turn(store);
    store->is_held_up = error == -EBUSY;
    if (!store->is_held_up && !forbids_writing(error))
        return error;
    /* A damaged file that cannot be set aside must not be copied either. */
    if (was_damaged)
        store->catalog.database.error = -EBADMSG;
    return store_stand_in(store);
}

int store_refresh(struct store *store)
{
    int error = store->directory < 0 ? 0 : refresh(store);
    return error < 0 ? log_error(error, "cannot read the catalog in %s", store->path) : 0;
}

bool store_heal(struct store *store)
{
    return store->catalog.database.error == -EBADMSG && store_refresh(store) == 0;
}

/* Damaged reports must not fill their bug's places, so they are looked for when those run out. */
static bool is_full(struct store *store, const char *signature, uint64_t per_bug)
{
    if (per_bug == STORE_UNLIMITED || catalog_count_stored(&store->catalog, signature) < per_bug)
        return false;
    if (store->has_checked || survey_check_reports(store, false) < 0)
        return true;
    return catalog_count_stored(&store->catalog, signature) >= per_bug;
}

/* The folder is there and whole, but a crash may have come between it and its entry. */
static int publish_again(struct store *store, const struct store_item *item)
{
    if (!store->is_bypassing && !catalog_find_stored(&store->catalog, &item->entry))
        survey_reports(store);
    if (store->catalog.database.error)
        return store->catalog.database.error;
    return item->is_placed ? STORE_WRITTEN : STORE_KNOWN;
}

/* As store_place, but a damaged folder gives way. */
static int place(struct store *store, const struct store_item *item)
{
    if (!item->json.size)
        return -ENODATA;
    /* A rename would replace an empty folder unnoticed. */
    if (!store_has(store, item->entry.fields[CATALOG_ID]))
        return store_place(store, item);
    int moved = store_set_aside(store, item->entry.fields[CATALOG_ID]);
    if (moved < 0)
        return -EACCES;
    if (!moved && store_has(store, item->entry.fields[CATALOG_ID]))
        return -EEXIST;
    catalog_remove_stored(&store->catalog, catalog_find_stored(&store->catalog, &item->entry));
    return store_place(store, item);
}

int store_publish(struct store *store, struct store_item *item, uint64_t per_bug)
{
    struct catalog *catalog = &store->catalog;
    struct catalog_entry *entry = &item->entry;
    bool is_counted = is_full(store, entry->fields[CATALOG_SIGNATURE], per_bug);
    if (catalog->database.error)
        return catalog->database.error;
    /* One that has a folder has one of its bug's places already. */
    if (is_counted && (item->is_placed || item->may_be_old))
        is_counted = !store_has(store, entry->fields[CATALOG_ID]);
    entry->state = is_counted ? CATALOG_COUNTED : CATALOG_STORED;
    entry->bytes = is_counted ? 0 : item->text.size + item->json.size;
    if (!is_counted) {
        int error = place(store, item);
        if (error < 0)
            return error == -EEXIST ? publish_again(store, item) : error;
        item->is_placed = store->has_changed_folder = true;
    }
    if (store->is_bypassing) {
        store_note_change(store);
        return STORE_WRITTEN;
    }
    int added = catalog_add(catalog, entry);
    if (added <= 0)
        return added < 0 ? added : STORE_KNOWN;
    return is_counted ? STORE_COUNTED : STORE_WRITTEN;
}

bool store_remove(struct store *store, const struct catalog_entry *entry)
{
    store->has_changed_folder = true;
    if (store_remove_folder(store, entry->fields[CATALOG_ID]) < 0)
        return false;
    if (!*store->catalog.name)
        store_note_change(store);
    catalog_mark_pruned(&store->catalog, entry);
    return true;
}
