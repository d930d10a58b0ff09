#include "lib/cache/evict.h"

#include "lib/base/arena.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/cache/build_ids.h"

#define TALLY_NAME "tally"

enum {
    TALLY_VERSION = 1,
    TALLY_SECONDS = 3600,
    FETCHED_DEPTH = 3, /* debuginfod/.build-id/xx */
    DAY_SECONDS = 24 * 3600,
    NEW_MODULE_PENALTY_SECONDS = 7 * DAY_SECONDS,
};

/* A running total, which spares most builds a scan of the folder. It is too low only after an
 * indexer was killed, and is trusted for TALLY_SECONDS. */
struct tally {
    uint64_t version, bytes, files, scanned;
};

struct cached_file {
    const char *path;
    uint64_t size;
    int64_t used;
    bool is_index, is_list;
};

struct scan {
    const char *folder;
    bool tidy, forget_failures;
    struct cached_file *files;
    size_t count;
    uint64_t bytes, indexes, lists;
    struct arena arena;
};

static bool has_suffix(const char *name, const char *suffix)
{
    const char *dot = strchr(name, '.');
    return dot && dot > name && strcmp(dot, suffix) == 0 &&
           strspn(name, "0123456789abcdef") == (size_t)(dot - name);
}

static int64_t microseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * MICROSECONDS_PER_SECOND + time.tv_nsec / 1000;
}

/* Work files whose lock is free belong to an indexer that was killed. */
static void remove_if_abandoned(const char *folder, const char *name)
{
    struct cache_key key = {0};
    if (strcspn(name, ".") != KEY_TEXT_SIZE - 1)
        return;
    memcpy(key.text, name, KEY_TEXT_SIZE - 1);
    int lock = folder_lock(folder, key.text, false);
    struct folder_path temporary = folder_path(folder, key.text, SUFFIX_TEMPORARY);
    if (lock >= 0)
        folder_remove(temporary.text);
    folder_unlock(folder, key.text, lock);
}

static void tidy(const struct scan *scan, int directory, const char *name,
                 const struct stat *status)
{
    if (has_suffix(name, SUFFIX_LOCK) || has_suffix(name, SUFFIX_TEMPORARY))
        remove_if_abandoned(scan->folder, name);
    else if (has_suffix(name, SUFFIX_FAILURE) &&
             (scan->forget_failures || time(NULL) - status->st_mtime > FAILURE_SECONDS))
        unlinkat(directory, name, 0);
}

/* Only files with the cache's own names count, so nothing else is ever removed. */
static void note_file(struct scan *scan, const char *path, const char *name,
                      const struct stat *status)
{
    bool is_index = has_suffix(name, SUFFIX_INDEX), is_list = has_suffix(name, SUFFIX_BUILD_ID);
    if (!S_ISREG(status->st_mode) || !(is_index || is_list || has_suffix(name, SUFFIX_DEBUG)))
        return;
    struct cached_file *file = arena_append(&scan->arena, &scan->files, &scan->count, sizeof *file);
    if (!file)
        return;
    file->path = arena_printf(&scan->arena, "%s/%s", path, name);
    file->size = (uint64_t)status->st_size;
    file->used = microseconds(status->st_atim);
    if (is_index && status->st_mtime - cache_key_time(name) < DAY_SECONDS)
        file->used -= (int64_t)NEW_MODULE_PENALTY_SECONDS * MICROSECONDS_PER_SECOND;
    file->is_index = is_index;
    file->is_list = is_list;
    scan->bytes += file->size;
    scan->indexes += is_index;
    scan->lists += is_list;
}

static int scan_folder(struct scan *scan, const char *path, int depth)
{
    AUTO_DIRECTORY DIR *entries = opendir(path);
    int directory = entries ? dirfd(entries) : -1;
    if (directory < 0)
        return errno == ENOENT ? 0 : negative_errno();
    for (struct dirent *entry; (entry = readdir(entries));) {
        const char *name = entry->d_name;
        struct stat status;
        if (strcmp(name, ".") == 0 || strcmp(name, "..") == 0 ||
            fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        if (depth == 0 && scan->tidy)
            tidy(scan, directory, name, &status);
        note_file(scan, path, name, &status);
        if (S_ISDIR(status.st_mode) && depth < FETCHED_DEPTH &&
            (depth > 0 || strcmp(name, FETCHED_ROOT) == 0))
            scan_folder(scan, arena_printf(&scan->arena, "%s/%s", path, name), depth + 1);
    }
    return scan->arena.failed ? -ENOMEM : 0;
}

static int compare_by_use(const void *left, const void *right)
{
    const struct cached_file *a = left, *b = right;
    return a->used != b->used ? (a->used < b->used ? -1 : 1) : strcmp(a->path, b->path);
}

/* A build-id's list counts as used a day later, since only it remembers that the id was reused. But
 * lists that take half of the cache go first, or a busy day's would leave no room for indexes. */
static void order_for_removal(struct scan *scan, const struct tally *goal)
{
    bool is_crowded = scan->lists > goal->files / 2 ||
                      scan->lists * sizeof(struct build_id_links) > goal->bytes / 2;
    int64_t bonus = is_crowded ? -NEW_MODULE_PENALTY_SECONDS : DAY_SECONDS;
    for (size_t i = 0; i < scan->count; i++)
        if (scan->files[i].is_list)
            scan->files[i].used += bonus * MICROSECONDS_PER_SECOND;
    qsort(scan->files, scan->count, sizeof *scan->files, compare_by_use);
}

/* Removes the oldest files until `tally`, which it sets, is within `goal`. */
static int shrink(struct scan *scan, const struct tally *goal, const char *spared,
                  struct tally *tally, struct cache_usage *removed)
{
    *removed = (struct cache_usage){0};
    int error = scan_folder(scan, scan->folder, 0);
    *tally = (struct tally){TALLY_VERSION, scan->bytes, scan->count, (uint64_t)time(NULL)};
    if (error == 0 && scan->count)
        order_for_removal(scan, goal);
    for (size_t i = 0; error == 0 && i < scan->count; i++) {
        const struct cached_file *file = &scan->files[i];
        if (tally->bytes <= goal->bytes && tally->files <= goal->files)
            break;
        if (strcmp(file->path, spared) == 0)
            continue;
        if (unlink(file->path) < 0 && errno != ENOENT)
            error = negative_errno();
        tally->bytes -= file->size;
        tally->files--;
        removed->bytes += file->size;
        removed->indexes += file->is_index;
    }
    arena_deinit(&scan->arena);
    return error;
}

int evict_measure(const char *folder, struct cache_usage *usage)
{
    struct scan scan = {.folder = folder};
    int error = scan_folder(&scan, folder, 0);
    *usage = (struct cache_usage){.bytes = scan.bytes, .indexes = scan.indexes};
    arena_deinit(&scan.arena);
    return error;
}

int evict_down_to(const char *folder, uint64_t size_limit, struct cache_usage *removed)
{
    struct scan scan = {.folder = folder, .tidy = true, .forget_failures = size_limit == 0};
    struct tally goal = {.bytes = size_limit, .files = size_limit ? CACHE_FILES_MAX : 0}, tally;
    struct folder_path tally_path = folder_path(folder, TALLY_NAME, "");
    unlink(tally_path.text);
    return shrink(&scan, &goal, "", &tally, removed);
}

void evict_to_free(const char *folder, uint64_t size)
{
    struct cache_usage usage, removed;
    if (evict_measure(folder, &usage) == 0 && usage.bytes > size)
        evict_down_to(folder, (usage.bytes - size) / 10 * 9, &removed);
}

void evict_after_adding(const char *folder, uint64_t size_limit, const char *newest, uint64_t size)
{
    struct folder_path path = folder_path(folder, TALLY_NAME, "");
    struct tally tally = {0};
    bool is_whole;
    AUTO_CLOSE int fd = folder_open_locked(path.text, &tally, sizeof tally, &is_whole);
    bool known = is_whole && tally.version == TALLY_VERSION &&
                 (uint64_t)time(NULL) - tally.scanned < TALLY_SECONDS;
    tally.bytes += size + sizeof(struct build_id_links);
    tally.files += 2;
    if (!known || tally.bytes > size_limit || tally.files > CACHE_FILES_MAX) {
        /* Going a tenth below the limits makes room for many builds with one scan. */
        struct tally goal = {.bytes = size_limit - size_limit / 10,
                             .files = CACHE_FILES_MAX - CACHE_FILES_MAX / 10};
        struct scan scan = {.folder = folder, .tidy = true};
        struct cache_usage removed;
        shrink(&scan, &goal, newest, &tally, &removed);
    }
    if (fd >= 0)
        file_write_all(fd, &tally, sizeof tally);
}
