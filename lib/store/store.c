#include "lib/store/store.h"

#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"

#define REPORTS_NAME "reports"
/* Only the holder of the lock uses these. */
#define PROBE_NAME "probe"
#define INCOMING_NAME "incoming"
#define NEW_CATALOG_NAME "catalog.new"

enum {
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    SMALL_REPORT_SIZE = 16 * 1024,
};

int store_init(struct store *store, const char *state_directory, bool create)
{
    *store = (struct store){
        .path = state_directory, .directory = -1, .reports = -1, .lock = -1, .catalog = -1};
    AUTO_CLOSE int directory = open(state_directory, DIRECTORY_FLAGS);
    if (directory < 0)
        directory = create ? file_make_directory(state_directory) : negative_errno();
    int error = directory < 0 ? directory : 0;
    if (error == 0 && create && mkdirat(directory, REPORTS_NAME, 0700) < 0 && errno != EEXIST)
        error = negative_errno();
    if (error == 0 && (store->reports = openat(directory, REPORTS_NAME, DIRECTORY_FLAGS)) < 0)
        error = negative_errno();
    if (error == 0)
        store->directory = take_fd(&directory);
    else if (create)
        return log_error(error, "cannot keep reports in %s (" ENV_DIR " names another folder)",
                         state_directory);
    else if (error != -ENOENT)
        return log_error(error, "cannot open the reports in %s", state_directory);
    return 0;
}

void store_deinit(struct store *store)
{
    cleanup_close(&store->directory);
    cleanup_close(&store->reports);
    cleanup_close(&store->lock);
    cleanup_close(&store->catalog);
}

static bool needs_rebuilding(int error)
{
    return error == -ENOENT || error == -EBADMSG;
}

static int lock(struct store *store, int how);

/* A writer changes the folder of reports first and the catalog last. So if the folder is the newer,
 * a writer is at work or has died, or the user has removed reports. */
static bool catalog_is_behind(const struct store *store, struct timespec *changed)
{
    struct stat reports, catalog;
    if (fstat(store->reports, &reports) < 0 ||
        fstatat(store->directory, CATALOG_NAME, &catalog, 0) < 0)
        return false;
    *changed = reports.st_mtim;
    return file_stamp_of(&reports).modified_ns > file_stamp_of(&catalog).modified_ns;
}

int store_open_catalog(struct store *store, struct catalog *catalog)
{
    *catalog = (struct catalog){0};
    if (store->directory < 0)
        return 0;
    if (catalog_is_behind(store, &(struct timespec){0}) && lock(store, LOCK_EX | LOCK_NB) == 0)
        store_unlock(store);
    int error = catalog_open(catalog, store->directory);
    if (needs_rebuilding(error) && (error = store_lock(store)) == 0) {
        error = catalog_open(catalog, store->directory);
        store_unlock(store);
    }
    return error < 0 ? log_error(error, "cannot read the catalog of reports") : 0;
}

int store_read(const struct store *store, const char *id, const char *name, struct buffer *out)
{
    char path[REPORT_ID_TEXT_SIZE + 32];
    snprintf(path, sizeof path, "%s/%s", id, name);
    size_t before = out->size;
    int error = file_load(store->reports, path, SIZE_MAX - 1, out);
    /* A power cut can leave a file without the end that every report has. */
    if (error == 0 && (out->size == before || out->data[out->size - 1] != '\n'))
        error = -EBADMSG;
    if (error == -EBADMSG)
        log_message(REPORTS_NAME "/%s is damaged: it is cut short", path);
    else if (error < 0)
        log_error(error, "cannot read " REPORTS_NAME "/%s", path);
    return error;
}

int store_load(const struct store *store, const char *id, enum report_form form,
               struct report *report)
{
    AUTO_BUFFER struct buffer json = {0};
    int error = store_read(store, id, STORE_JSON_NAME, &json);
    if (error == 0 && (error = report_from_json(report, buffer_bytes(&json), form)) < 0)
        log_message("cannot read report %s: %s", id, report->error);
    return error;
}

bool store_is_gone(const struct store *store)
{
    struct stat status;
    return fstat(store->reports, &status) < 0 || status.st_nlink == 0;
}

bool store_has(const struct store *store, const char *id)
{
    return faccessat(store->reports, id, F_OK, 0) == 0;
}

int store_item_describe(struct store_item *item, const struct report *report)
{
    hex_encode(report->id, WIRE_ID_SIZE, item->id);
    catalog_describe(&item->line, report, item->text.size + item->json.size);
    return item->line.failed ? -ENOMEM : 0;
}

void store_item_deinit(struct store_item *item)
{
    buffer_deinit(&item->text);
    buffer_deinit(&item->json);
    buffer_deinit(&item->line);
}

/* Catches up with what other writers have done since this one last held the lock. */
static int follow_catalog(struct store *store)
{
    struct stat status;
    if (store->catalog >= 0 && fstatat(store->directory, CATALOG_NAME, &status, 0) == 0 &&
        status.st_ino == store->catalog_stamp.inode &&
        (uint64_t)status.st_size == store->catalog_stamp.size)
        return 0;

    cleanup_close(&store->catalog);
    struct catalog catalog;
    int error = catalog_open(&catalog, store->directory);
    if (error < 0)
        return error;
    store->totals = catalog_totals(&catalog);
    store->torn = catalog.end != catalog.map.size;
    catalog_close(&catalog);
    AUTO_CLOSE int fd = openat(store->directory, CATALOG_NAME, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return negative_errno();
    store->catalog_stamp = file_stamp_of(&status);
    store->catalog = take_fd(&fd);
    return 0;
}

static bool is_in_place(const struct store *store)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" REPORTS_NAME, store->path);
    struct stat named, held;
    if (stat(path, &named) < 0)
        return errno != ENOENT;
    return fstat(store->reports, &held) < 0 ||
           (named.st_dev == held.st_dev && named.st_ino == held.st_ino);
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
    cleanup_close(&store->catalog);
    return error;
}

static int lock(struct store *store, int how)
{
    int error = is_in_place(store) ? 0 : reopen(store);
    if (error < 0)
        return error;
    if (store->lock < 0)
        store->lock = openat(store->directory, STORE_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock < 0 || TEMP_FAILURE_RETRY(flock(store->lock, how)) < 0)
        return negative_errno();
    error = follow_catalog(store);
    if (needs_rebuilding(error))
        error = store_rebuild_catalog(store);
    /* Stale lines do no harm to a writer, so it goes on if they cannot be dropped. */
    struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {0}};
    if (error == 0 && catalog_is_behind(store, &times[1])) {
        if (store_forget_removed(store) == 0)
            futimens(store->catalog, times);
        error = follow_catalog(store);
    }
    if (error < 0)
        store_unlock(store);
    return error;
}

int store_lock(struct store *store)
{
    return lock(store, LOCK_EX);
}

void store_unlock(struct store *store)
{
    flock(store->lock, LOCK_UN);
}

int store_replace_catalog(struct store *store, const struct buffer *content)
{
    int error = content->failed
                    ? -ENOMEM
                    : file_save(store->directory, NEW_CATALOG_NAME, content->data, content->size);
    if (error == 0 &&
        renameat(store->directory, NEW_CATALOG_NAME, store->directory, CATALOG_NAME) < 0)
        error = negative_errno();
    if (error == 0)
        return follow_catalog(store);
    unlinkat(store->directory, NEW_CATALOG_NAME, 0);
    return error;
}

static int append_to_catalog(struct store *store, const struct store_item *item)
{
    AUTO_BUFFER struct buffer line = {0};
    if (store->torn)
        buffer_add_text(&line, "!\n");
    struct catalog_totals totals = store->totals;
    totals.sequence++;
    catalog_append(&line, buffer_bytes(&item->line), item->text.size + item->json.size, &totals);
    int error = line.failed ? -ENOMEM : file_write_all(store->catalog, line.data, line.size);
    if (error < 0) {
        store->torn = true;
        return error;
    }
    store->torn = false;
    store->totals = totals;
    store->catalog_stamp.size += line.size;
    return 1;
}

/* The folder is there, but a crash may have come between it and its line. */
static int publish_again(struct store *store, const struct store_item *item)
{
    struct catalog catalog;
    int error = catalog_open(&catalog, store->directory);
    if (error < 0)
        return error;
    char id[REPORT_ID_TEXT_SIZE];
    int found = catalog_find(&catalog, item->id, id);
    catalog_close(&catalog);
    return found ? 0 : append_to_catalog(store, item);
}

int store_publish(struct store *store, const struct store_item *item)
{
    if (mkdirat(store->directory, INCOMING_NAME, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    int error = file_save(store->directory, INCOMING_NAME "/" STORE_TEXT_NAME, item->text.data,
                          item->text.size);
    if (error == 0)
        error = file_save(store->directory, INCOMING_NAME "/" STORE_JSON_NAME, item->json.data,
                          item->json.size);
    if (error == 0 && renameat(store->directory, INCOMING_NAME, store->reports, item->id) < 0)
        error = negative_errno();
    if (error == 0)
        return append_to_catalog(store, item);
    file_remove_directory(store->directory, INCOMING_NAME);
    return error == -ENOTEMPTY || error == -EEXIST ? publish_again(store, item) : error;
}

bool store_blames_size(const struct store *store, int error)
{
    static const char filler[SMALL_REPORT_SIZE];
    if ((error != -EFBIG && error != -ENOSPC && error != -EDQUOT) || store->torn)
        return false;
    bool fits = file_save(store->directory, PROBE_NAME, filler, sizeof filler) == 0;
    unlinkat(store->directory, PROBE_NAME, 0);
    return fits;
}
