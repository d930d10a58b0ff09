#include "lib/store/catalog_files.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/store/sync.h"

/* A later version takes another prefix, and so leaves these files to this one. */
#define STEM "catalog"
#define PREFIX STEM "4-"
#define SUFFIX ".db"
/* Patterns for next_name. */
#define PRESENT PREFIX "*" SUFFIX
#define OLDER STEM "[23]-*" SUFFIX
#define READABLE STEM "[234]-*" SUFFIX
#define LOG_SUFFIX "-wal"
#define FIRST_RELEASE_NAME "catalog"
#define AFTER_ALL_TIMES "z"
#define DAMAGED_NAME "catalog.damaged"
/* Only the holder of the lock uses this. */
#define SCRATCH_NAME "catalog.new"

enum {
    NAME_SIZE = CATALOG_NAME_SIZE + 8,
    COPY_SIZE = 1 << 30,
};

/* Moves `name` on to the next catalog's, starting from "". Returns 1, or 0 after the last. */
static int next_name(const struct store *store, const char *pattern, char name[CATALOG_NAME_SIZE])
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(store->directory, ".", &files);
    char next[CATALOG_NAME_SIZE] = "";
    struct stat status;
    for (struct dirent *file; error == 0 && (file = readdir(files));) {
        const char *found = file->d_name;
        if (fnmatch(pattern, found, 0) == 0 && strlen(found) < sizeof next &&
            strcmp(found, name) > 0 && (!*next || strcmp(found, next) < 0) &&
            fstatat(store->directory, found, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(status.st_mode))
            memcpy(next, found, strlen(found) + 1);
    }
    memcpy(name, next, sizeof next);
    return error ?: *next != '\0';
}

static void remove_files(const struct store *store, const char *name)
{
    static const char *const suffixes[] = {"", LOG_SUFFIX, "-shm"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        char file[NAME_SIZE];
        snprintf(file, sizeof file, "%s%s", name, suffixes[i]);
        unlinkat(store->directory, file, 0);
    }
}

static void set_aside(const struct store *store, const char *name)
{
    if (renameat(store->directory, name, store->directory, DAMAGED_NAME) < 0)
        return;
    log_message("%s/%s is damaged, and is kept as " DAMAGED_NAME ": the stored reports are listed "
                "again, but counted and pruned ones are missing from the totals",
                store->path, name);
    remove_files(store, name);
}

/* SQLite would take a path that starts with "file:" for a URI. */
static const char *path_of(const struct store *store, const char *name, struct buffer *path)
{
    buffer_printf(path, "%s%s/%s", *store->path == '/' ? "" : "./", store->path, name);
    return buffer_text(path);
}

static int open_file(const struct store *store, const char *name, struct catalog *catalog)
{
    AUTO_BUFFER struct buffer path = {0};
    if (!*path_of(store, name, &path))
        return -ENOMEM;
    return catalog_open(catalog, path.data, store_patience_ms(store));
}

static uint64_t inode_of(const struct store *store, const char *name)
{
    struct stat status;
    return *name && fstatat(store->directory, name, &status, 0) == 0 ? status.st_ino : 0;
}

int catalog_files_open(struct store *store)
{
    struct catalog *catalog = &store->catalog;
    uint64_t inode = inode_of(store, catalog->name);
    if (inode && inode == store->catalog_inode && catalog_read_totals(catalog) == 0)
        return 0;
    char name[CATALOG_NAME_SIZE] = "";
    int error = catalog->database.error;
    do {
        /* It is passed over even if it cannot be moved. */
        if (error == -EBADMSG) {
            set_aside(store, catalog->name);
            memcpy(name, catalog->name, sizeof name);
        }
        catalog_close(catalog);
        if ((error = next_name(store, PRESENT, name)) <= 0)
            return error ?: -ENOENT;
        store->catalog_inode = inode_of(store, name);
        error = open_file(store, name, catalog);
    } while (error == -EBADMSG);
    if (error < 0)
        catalog_close(catalog);
    char older[CATALOG_NAME_SIZE] = "";
    store->needs_survey |=
        next_name(store, PRESENT, name) > 0 || next_name(store, OLDER, older) > 0;
    return error;
}

/* 0 for the present version. */
static unsigned older_version_of(const char *name)
{
    return fnmatch(OLDER, name, 0) == 0 ? (unsigned)(name[strlen(STEM)] - '0') : 0;
}

/* A name starts with the time, so that the oldest comes first. */
static int make_name(const char *start, char name[CATALOG_NAME_SIZE])
{
    uint32_t salt;
    if (getentropy(&salt, sizeof salt) < 0)
        return negative_errno();
    snprintf(name, CATALOG_NAME_SIZE, "%s%014" PRIx64 "%08" PRIx32 SUFFIX, start, clock_real(),
             salt);
    return 0;
}

static int create_scratch(const struct store *store)
{
    AUTO_BUFFER struct buffer path = {0};
    if (!*path_of(store, SCRATCH_NAME, &path))
        return -ENOMEM;
    remove_files(store, SCRATCH_NAME);
    int error = file_save(store->directory, SCRATCH_NAME, "", 0);
    if (error < 0)
        return error;
    struct catalog fresh;
    error = catalog_create(&fresh, path.data);
    catalog_close(&fresh);
    return error < 0 ? error : sync_path(store->directory, SCRATCH_NAME);
}

int catalog_files_create(struct store *store)
{
    char name[CATALOG_NAME_SIZE];
    int error = make_name(PREFIX, name);
    if (error == 0)
        error = create_scratch(store);
    if (error == 0 && renameat(store->directory, SCRATCH_NAME, store->directory, name) < 0)
        error = negative_errno();
    if (error < 0) {
        remove_files(store, SCRATCH_NAME);
        return error;
    }
    /* That listed only stored reports, which a survey finds. */
    unlinkat(store->directory, FIRST_RELEASE_NAME, 0);
    return catalog_files_open(store);
}

struct merge {
    struct store *store;
    struct buffer fields;
    int64_t added;
};

static int merge_entry(void *context, const struct catalog_entry *found)
{
    struct merge *merge = context;
    struct catalog_entry entry = *found;
    int result = catalog_entry_keep(&entry, &merge->fields);
    if (result == 0 && !store_has(merge->store, entry.fields[CATALOG_ID]))
        result = catalog_add(&merge->store->catalog, &entry);
    merge->added += result > 0;
    return result < 0 ? result : 0;
}

static void merge_history(void *catalog, const struct catalog_history *history)
{
    catalog_add_history(catalog, history);
}

/* Returns how many entries are new. `file` is the catalog `name`, or a copy of it. */
static int64_t merge_file(struct store *store, const char *name, const char *file)
{
    struct merge merge = {.store = store};
    struct catalog other = {0};
    int error = open_file(store, file, &other);
    other.older_version = older_version_of(name);
    error = error
                ?: catalog_scan(&other, &(struct catalog_query){.range = CATALOG_UNSTORED},
                                merge_entry, &merge);
    error = error ?: catalog_scan_history(&other, merge_history, &store->catalog);
    catalog_close(&other);
    buffer_deinit(&merge.fields);
    return error ?: merge.added;
}

int catalog_files_merge(struct store *store, struct buffer *merged)
{
    int more;
    for (char name[CATALOG_NAME_SIZE] = ""; (more = next_name(store, READABLE, name)) > 0;) {
        if (strcmp(name, store->catalog.name) == 0)
            continue;
        int64_t result = merge_file(store, name, name);
        if (result < 0 && (result != -EBADMSG || store->catalog.database.error))
            return (int)result;
        if (result < 0)
            set_aside(store, name);
        else
            buffer_add(merged, name, strlen(name) + 1);
    }
    return more;
}

bool catalog_files_read_older(struct store *store)
{
    bool has_all = true;
    for (char name[CATALOG_NAME_SIZE] = ""; next_name(store, OLDER, name) > 0;)
        has_all &= merge_file(store, name, name) >= 0;
    return has_all;
}

void catalog_files_remove_merged(const struct store *store, const struct buffer *merged)
{
    /* What they held must be on the disk in its new place first. */
    if (!merged->size || sync_group_finish(&(struct sync_group){0}, store->directory) < 0)
        return;
    for (size_t at = 0; at < merged->size; at += strlen(merged->data + at) + 1)
        remove_files(store, merged->data + at);
}

static int copy_file(const struct store *source, const char *from, const struct store *store,
                     const char *to)
{
    AUTO_CLOSE int in = file_open_regular(source->directory, from, O_NOFOLLOW);
    if (in < 0)
        return in;
    AUTO_CLOSE int out =
        openat(store->directory, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = out < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, COPY_SIZE);
    return copied < 0 ? negative_errno() : 0;
}

/* Copies the source's catalog `name` to `copy`, and its log, if it has one, to that of `owner`. */
static int copy_catalog(const struct store *source, const char *name, const struct store *store,
                        const char *copy, const char *owner)
{
    int error = copy_file(source, name, store, copy);
    if (error < 0)
        return error;
    char from[NAME_SIZE], to[NAME_SIZE];
    snprintf(from, sizeof from, "%s" LOG_SUFFIX, name);
    snprintf(to, sizeof to, "%s" LOG_SUFFIX, owner);
    error = copy_file(source, from, store, to);
    return error == -ENOENT ? 0 : error;
}

/* SQLite makes files beside a catalog that it reads, so it is given a copy. */
static int64_t merge_copy(struct store *store, const struct store *source, const char *name)
{
    remove_files(store, SCRATCH_NAME);
    int64_t result = copy_catalog(source, name, store, SCRATCH_NAME, SCRATCH_NAME);
    if (result == 0)
        result = merge_file(store, name, SCRATCH_NAME);
    remove_files(store, SCRATCH_NAME);
    return result;
}

/* Without the lock, the copy is left as if it had been unpacked here, for the next turn to merge.
 */
static int leave_copy(const struct store *store, const struct store *source, const char *name)
{
    char copy[CATALOG_NAME_SIZE], partial[NAME_SIZE];
    int error = make_name(PREFIX AFTER_ALL_TIMES, copy);
    if (error < 0)
        return error;
    memcpy(copy, name, sizeof PREFIX - 1); /* it keeps its version */
    snprintf(partial, sizeof partial, "%s.new", copy);
    error = copy_catalog(source, name, store, partial, copy);
    if (error == 0)
        error = sync_path(store->directory, partial);
    if (error == 0 && renameat(store->directory, partial, store->directory, copy) < 0)
        error = negative_errno();
    if (error < 0) {
        unlinkat(store->directory, partial, 0);
        remove_files(store, copy);
    }
    store_note_change(store);
    return error;
}

int64_t catalog_files_import(struct store *store, const struct store *source)
{
    int64_t added = 0;
    int more;
    for (char name[CATALOG_NAME_SIZE] = ""; (more = next_name(source, READABLE, name)) > 0;) {
        /* Closing a descriptor of the catalog in use would end SQLite's locks on it. */
        if (inode_of(source, name) == inode_of(store, name))
            continue;
        int64_t result =
            store->is_bypassing ? leave_copy(store, source, name) : merge_copy(store, source, name);
        if (store->catalog.database.error)
            return store->catalog.database.error;
        if (result < 0)
            return log_error((int)result, "cannot take the counted and pruned reports from %s/%s",
                             source->path, name);
        added += result;
    }
    return more < 0 ? log_error(more, "cannot list %s", source->path) : added;
}
