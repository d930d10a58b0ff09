#include "lib/store/catalog_files.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/sendfile.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

/* A later version takes another prefix, and so leaves these files to this one. */
#define PREFIX "catalog2-"
#define SUFFIX ".db"
#define LOG_SUFFIX "-wal"
#define FIRST_RELEASE_NAME "catalog"
#define DAMAGED_NAME "catalog.damaged"
/* Only the holder of the lock uses this. */
#define SCRATCH_NAME "catalog.new"

enum {
    NAME_SIZE = CATALOG_NAME_SIZE + 8,
    COPY_SIZE = 1 << 30,
};

/* Moves `name` on to the next catalog's, starting from "". Returns 1, or 0 after the last. */
static int next_name(const struct store *store, char name[CATALOG_NAME_SIZE])
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(store->directory, ".", &files);
    char next[CATALOG_NAME_SIZE] = "";
    struct stat status;
    for (struct dirent *file; error == 0 && (file = readdir(files));) {
        const char *found = file->d_name;
        if (fnmatch(PREFIX "*" SUFFIX, found, 0) == 0 && strlen(found) < sizeof next &&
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

static int start(const struct store *store, const char *name, struct catalog *catalog,
                 int (*how)(struct catalog *catalog, const char *path))
{
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s%s/%s", *store->path == '/' ? "" : "./", store->path, name);
    return *buffer_text(&path) ? how(catalog, path.data) : -ENOMEM;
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
        if (error == -EBADMSG)
            set_aside(store, catalog->name);
        catalog_close(catalog);
        if ((error = next_name(store, name)) <= 0)
            return error ?: -ENOENT;
        store->catalog_inode = inode_of(store, name);
        error = start(store, name, catalog, catalog_open);
    } while (error == -EBADMSG);
    if (error < 0)
        catalog_close(catalog);
    store->needs_survey |= next_name(store, name) > 0;
    return error;
}

int catalog_files_create(struct store *store)
{
    /* It starts with the time, so that the oldest comes first. */
    uint32_t salt;
    if (getentropy(&salt, sizeof salt) < 0)
        return -errno;
    char name[CATALOG_NAME_SIZE];
    snprintf(name, sizeof name, PREFIX "%014" PRIx64 "%08" PRIx32 SUFFIX, clock_real(), salt);
    remove_files(store, SCRATCH_NAME);
    struct catalog fresh = {0};
    int error = file_save(store->directory, SCRATCH_NAME, "", 0)
                    ?: start(store, SCRATCH_NAME, &fresh, catalog_create);
    catalog_close(&fresh);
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

/* Returns how many entries are new. */
static int64_t merge_file(struct store *store, const char *name)
{
    struct merge merge = {.store = store};
    struct catalog other = {0};
    int error = start(store, name, &other, catalog_open);
    error = error
                ?: catalog_scan(&other, &(struct catalog_query){.range = CATALOG_UNSTORED},
                                merge_entry, &merge);
    error = error ?: catalog_scan_history(&other, merge_history, &store->catalog);
    catalog_close(&other);
    buffer_deinit(&merge.fields);
    return error ?: merge.added;
}

int catalog_files_merge(struct store *store)
{
    int more;
    for (char name[CATALOG_NAME_SIZE] = ""; (more = next_name(store, name)) > 0;) {
        int64_t result = strcmp(name, store->catalog.name) == 0 ? 0 : merge_file(store, name);
        if (result < 0 && (result != -EBADMSG || store->catalog.database.error))
            return (int)result;
        if (result < 0)
            set_aside(store, name);
    }
    return more;
}

void catalog_files_remove_merged(const struct store *store)
{
    for (char name[CATALOG_NAME_SIZE] = ""; next_name(store, name) > 0;)
        if (strcmp(name, store->catalog.name) != 0)
            remove_files(store, name);
}

static int copy_to_scratch(const struct store *store, const struct store *source, const char *name,
                           const char *suffix)
{
    char from[NAME_SIZE], to[NAME_SIZE];
    snprintf(from, sizeof from, "%s%s", name, suffix);
    snprintf(to, sizeof to, SCRATCH_NAME "%s", suffix);
    AUTO_CLOSE int in = file_open_regular(source->directory, from, O_NOFOLLOW);
    if (in < 0)
        return in == -ENOENT && *suffix ? 0 : in;
    AUTO_CLOSE int out =
        openat(store->directory, to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t copied = out < 0 ? -1 : 1;
    while (copied > 0)
        copied = sendfile(out, in, NULL, COPY_SIZE);
    return copied < 0 ? negative_errno() : 0;
}

/* SQLite makes files beside a catalog that it reads, so it is given a copy. */
int64_t catalog_files_import(struct store *store, const struct store *source)
{
    int64_t added = 0;
    int more;
    for (char name[CATALOG_NAME_SIZE] = ""; (more = next_name(source, name)) > 0;) {
        /* Closing a descriptor of the catalog in use would end SQLite's locks on it. */
        if (strcmp(name, store->catalog.name) == 0 &&
            inode_of(source, name) == store->catalog_inode)
            continue;
        remove_files(store, SCRATCH_NAME);
        int64_t result = copy_to_scratch(store, source, name, "")
                             ?: copy_to_scratch(store, source, name, LOG_SUFFIX);
        result = result ?: merge_file(store, SCRATCH_NAME);
        remove_files(store, SCRATCH_NAME);
        if (result < 0)
            return log_error((int)result, "cannot take the counted and pruned reports from %s/%s",
                             source->path, name);
        added += result;
    }
    return more < 0 ? log_error(more, "cannot list %s", source->path) : added;
}
