#include "lib/store/folder.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/paths.h"
#include "lib/base/secrets.h"
#include "lib/base/span.h"
#include "lib/report/mask.h"
#include "lib/report/reproduce.h"

/* Only the holder of the lock uses these. */
#define PROBE_NAME "probe"
#define INCOMING_NAME "incoming"
/* An id follows each of these. */
#define BYPASSING_PREFIX "incoming-"
#define OUTGOING_PREFIX "outgoing-"

enum {
    DIRECTORY_FLAGS = O_RDONLY | O_DIRECTORY | O_CLOEXEC,
    SMALL_REPORT_SIZE = 16 * 1024,
    NAME_SIZE = 96,
    ABANDONED_SECONDS = 7 * 24 * 60 * 60,
};

int store_init(struct store *store, const char *state_directory, bool create)
{
    *store = STORE_CLOSED;
    store->path = state_directory;
    AUTO_CLOSE int directory = open(state_directory, DIRECTORY_FLAGS);
    if (directory < 0)
        directory = create ? file_make_directory(state_directory) : negative_errno();
    int error = directory < 0 ? directory : 0;
    if (error == 0 && create && mkdirat(directory, STORE_REPORTS_NAME, 0700) < 0 && errno != EEXIST)
        error = negative_errno();
    if (error == 0 && (store->reports = openat(directory, STORE_REPORTS_NAME, DIRECTORY_FLAGS)) < 0)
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
    catalog_close(&store->catalog);
    cleanup_close(&store->directory);
    cleanup_close(&store->reports);
    cleanup_close(&store->lock);
}

bool store_is_gone(const struct store *store)
{
    struct stat status;
    return fstat(store->reports, &status) < 0 || status.st_nlink == 0;
}

bool store_is_in_place(const struct store *store)
{
    struct stat named, held;
    if (fstat(store->reports, &held) < 0)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STORE_REPORTS_NAME, store->path);
    if (stat(path, &named) < 0)
        return errno != ENOENT;
    return named.st_dev == held.st_dev && named.st_ino == held.st_ino;
}

bool store_has(const struct store *store, const char *id)
{
    return faccessat(store->reports, id, F_OK, 0) == 0;
}

uint64_t store_measure(const struct store *store, const char *id)
{
    static const char *const names[] = {STORE_TEXT_NAME, STORE_JSON_NAME};
    uint64_t size = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char path[NAME_SIZE];
        snprintf(path, sizeof path, "%s/%s", id, names[i]);
        struct stat status;
        if (fstatat(store->reports, path, &status, AT_SYMLINK_NOFOLLOW) < 0 || !status.st_size)
            return 0;
        size += (uint64_t)status.st_size;
    }
    return size;
}

/* The count is the size of the lock's file, which takes no room on a full disk. Two who add to it
 * at once may add only 1, but both have made their changes by then. */
void store_note_change(const struct store *store)
{
    AUTO_CLOSE int lock =
        openat(store->directory, STORE_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    /* The times of the reports' folder nearly always tell the same. */
    if (lock < 0 || ftruncate(lock, (off_t)store_count_changes(store) + 1) < 0)
        futimens(store->reports, NULL);
}

uint64_t store_count_changes(const struct store *store)
{
    struct stat status;
    bool exists = fstatat(store->directory, STORE_LOCK_NAME, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return exists ? (uint64_t)status.st_size : 0;
}

static bool is_signature(const char *text)
{
    struct span rest = span_of(text);
    uint64_t number;
    return span_skip(&rest, "v") && span_take_decimal(&rest, &number) && span_skip(&rest, "-") &&
           span_take_hex_digits(&rest, &number) && span_is_empty(rest);
}

int store_item_parse(struct store_item *item, struct report *report)
{
    if (report_from_json(report, buffer_bytes(&item->json), REPORT_FINISHED) < 0)
        return report_check(report);
    if (!is_signature(report->signature))
        return report_fail(report, -EINVAL, "it has no valid \"signature\"");
    /* The item may be from an earlier release, which stored secrets. */
    report_mask_json(&item->json);
    secrets_mask_buffer(&item->text, SECRETS_IN_PROSE);
    report->arena.failed |= item->json.failed || item->text.failed;
    /* The first release stored no test. */
    report_name_test(report);
    report->arena.failed |= store_item_describe(item, report) < 0;
    return report_check(report);
}

int store_item_describe(struct store_item *item, const struct report *report)
{
    return catalog_entry_describe(&item->entry, report, &item->fields);
}

void store_item_deinit(struct store_item *item)
{
    buffer_deinit(&item->text);
    buffer_deinit(&item->json);
    buffer_deinit(&item->fields);
    *item = (struct store_item){0};
}

int store_item_save(const struct store_item *item, int directory, const char *name)
{
    /* In a store that was unpacked from elsewhere, the name may be a link. */
    AUTO_CLOSE int folder = openat(directory, name, DIRECTORY_FLAGS | O_NOFOLLOW);
    if (folder < 0)
        return negative_errno();
    int error = file_save(folder, STORE_TEXT_NAME, item->text.data, item->text.size);
    return error < 0 ? error : file_save(folder, STORE_JSON_NAME, item->json.data, item->json.size);
}

int store_place(const struct store *store, const struct store_item *item)
{
    const char *id = item->entry.fields[CATALOG_ID];
    char name[NAME_SIZE] = INCOMING_NAME;
    if (store->is_bypassing)
        snprintf(name, sizeof name, BYPASSING_PREFIX "%s-%" PRIx64, id, clock_real());
    if (mkdirat(store->directory, name, 0700) < 0 && errno != EEXIST)
        return negative_errno();
    int error = store_item_save(item, store->directory, name);
    if (error == 0 && renameat(store->directory, name, store->reports, id) < 0)
        error = errno == ENOTEMPTY || errno == ENOTDIR ? -EEXIST : negative_errno();
    if (error < 0 && file_remove_directory(store->directory, name) < 0)
        unlinkat(store->directory, name, 0);
    return error;
}

int store_remove_folder(const struct store *store, const char *id)
{
    char name[NAME_SIZE];
    snprintf(name, sizeof name, OUTGOING_PREFIX "%s", id);
    if (renameat(store->reports, id, store->directory, name) < 0)
        return errno == ENOENT ? 0 : negative_errno();
    if (file_remove_directory(store->directory, name) < 0)
        unlinkat(store->directory, name, 0);
    return 0;
}

/* One who is placing a report may only be suspended, so that folder is given time. */
static bool is_left_over(const struct store *store, const char *name)
{
    struct stat status;
    if (text_starts(name, OUTGOING_PREFIX))
        return catalog_is_id(name + strlen(OUTGOING_PREFIX));
    return text_starts(name, BYPASSING_PREFIX) &&
           fstatat(store->directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           time(NULL) - status.st_mtime > ABANDONED_SECONDS;
}

void store_sweep(const struct store *store)
{
    AUTO_DIRECTORY DIR *files = NULL;
    file_list_directory(store->directory, ".", &files);
    for (struct dirent *file; files && (file = readdir(files));)
        if (is_left_over(store, file->d_name))
            file_remove_directory(store->directory, file->d_name);
}

bool store_blames_size(const struct store *store, int error)
{
    static const char filler[SMALL_REPORT_SIZE];
    if ((error != -EFBIG && error != -ENOSPC && error != -EDQUOT) || store->catalog.database.error)
        return false;
    bool fits = file_save(store->directory, PROBE_NAME, filler, sizeof filler) == 0;
    unlinkat(store->directory, PROBE_NAME, 0);
    return fits;
}
