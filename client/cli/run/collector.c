#include "client/cli/run/collector.h"

#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/base/hex.h"
#include "daemon/base/log.h"

enum {
    /* How long the end of a run waits for children that their parents did not wait for. */
    STRAGGLER_WAIT_MS = 250,
    STRAGGLER_PAUSE_MS = 2,
    NEIGHBOURS_MAX = 256,
    FOLDER_PATH_MAX = RUN_PATH_SIZE - 128,
};

struct sweep {
    struct log_folder *folder;
    DIR *entries;
    bool is_last;
    size_t live_images;
    struct table ended_images;
    struct log_file *logs;
    size_t log_count;
    struct arena arena;
};

/* The next file that belongs to an image, and what follows the image in its name. */
static const char *next_entry(struct sweep *sweep, uint8_t image[WIRE_ID_SIZE], const char **rest)
{
    for (struct dirent *entry; (entry = readdir(sweep->entries));) {
        if (strlen(entry->d_name) >= RUN_IMAGE_LENGTH &&
            hex_decode(entry->d_name, RUN_IMAGE_LENGTH, image)) {
            *rest = entry->d_name + RUN_IMAGE_LENGTH;
            return entry->d_name;
        }
    }
    rewinddir(sweep->entries);
    return NULL;
}

/* An empty file may be of a process that is about to lock it. Once the run has given up its own
 * lock, such a process does not join. */
static bool image_has_ended(const struct sweep *sweep, const char *name)
{
    struct stat status;
    AUTO_CLOSE int fd = openat(sweep->folder->fd, name, O_RDWR | O_CLOEXEC);
    return fd >= 0 && fstat(fd, &status) == 0 && (status.st_size > 0 || sweep->is_last) &&
           flock(fd, LOCK_EX | LOCK_NB) == 0;
}

static void find_ended_images(struct sweep *sweep)
{
    uint8_t image[WIRE_ID_SIZE];
    for (const char *name, *rest; (name = next_entry(sweep, image, &rest));) {
        if (*rest)
            continue;
        void *key =
            image_has_ended(sweep, name) ? arena_allocate(&sweep->arena, 1, sizeof image) : NULL;
        if (!key || table_put(&sweep->ended_images, memcpy(key, image, sizeof image), sizeof image,
                              key) < 0)
            sweep->live_images++;
    }
}

static bool parse_log_name(const char *rest, uint32_t *pid)
{
    char *end = strchr(rest, '.');
    if (*rest != '-' || !end)
        return false;
    *pid = (uint32_t)strtoul(end + 1, &end, 10);
    return !*end;
}

/* A link leads nowhere until the first report, or to what an earlier process of that pid wrote. */
static bool inspect_log(const struct log_folder *folder, struct log_file *log)
{
    struct stat status, image;
    if (fstatat(folder->fd, log->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    log->is_users = S_ISLNK(status.st_mode);
    char name[RUN_IMAGE_LENGTH + 1];
    if (log->is_users &&
        (fstatat(folder->fd, log->name, &status, 0) < 0 ||
         fstatat(folder->fd, hex_encode(log->image, WIRE_ID_SIZE, name), &image, 0) < 0 ||
         file_stamp_of(&status).modified_ns < file_stamp_of(&image).modified_ns))
        return false;
    log->modified_ns = file_stamp_of(&status).modified_ns;
    log->size = (uint64_t)status.st_size;
    return true;
}

static int compare_logs(const void *left, const void *right)
{
    const struct log_file *a = left, *b = right;
    if (a->modified_ns != b->modified_ns)
        return a->modified_ns < b->modified_ns ? -1 : 1;
    return strverscmp(a->name, b->name);
}

static void list_logs(struct sweep *sweep)
{
    struct log_file found, *log;
    for (const char *name, *rest; (name = next_entry(sweep, found.image, &rest));) {
        snprintf(found.name, sizeof found.name, "%s", name);
        found.has_ended = table_get(&sweep->ended_images, found.image, WIRE_ID_SIZE);
        if (parse_log_name(rest, &found.pid) && inspect_log(sweep->folder, &found) &&
            (log = arena_append(&sweep->arena, &sweep->logs, &sweep->log_count, sizeof *log)))
            *log = found;
    }
    if (sweep->log_count)
        qsort(sweep->logs, sweep->log_count, sizeof *sweep->logs, compare_logs);
}

/* gcc's UBSan has a log of its own, whose last report must not wait behind ASan's next. */
static bool is_overtaken(const struct log_file *log, const struct log_file *end)
{
    for (const struct log_file *later = log + 1; later < end && later <= log + NEIGHBOURS_MAX;
         later++)
        if (later->pid == log->pid && later->size &&
            !memcmp(later->image, log->image, WIRE_ID_SIZE))
            return true;
    return false;
}

static void remove_ended_images(struct sweep *sweep)
{
    uint8_t image[WIRE_ID_SIZE];
    for (const char *name, *rest; (name = next_entry(sweep, image, &rest));) {
        if (table_get(&sweep->ended_images, image, sizeof image)) {
            unlinkat(sweep->folder->fd, name, 0);
            held_files_release(&sweep->folder->held, image);
        }
    }
}

/* Returns whether any process may still write to the folder. Logs are listed only once it is known
 * which images have ended, so that none of theirs is missed. */
static bool sweep_folder(struct log_folder *folder, bool is_last, bool take_all)
{
    AUTO_DIRECTORY DIR *entries = opendir(folder->path);
    if (!entries)
        return false;
    struct sweep sweep = {.folder = folder, .entries = entries, .is_last = is_last};
    find_ended_images(&sweep);
    list_logs(&sweep);
    held_files_receive(&folder->held);
    for (size_t i = 0; i < sweep.log_count; i++) {
        struct log_file *log = &sweep.logs[i];
        log->is_overtaken = is_overtaken(log, sweep.logs + sweep.log_count);
        /* A log that was empty overtook none, so what it has got since must wait its turn. */
        if (log->size || log->is_overtaken)
            log_reader_collect(folder, log, take_all);
    }
    bool failed = sweep.arena.failed;
    if (sweep.ended_images.count && !failed)
        remove_ended_images(&sweep);
    table_deinit(&sweep.ended_images);
    arena_deinit(&sweep.arena);
    return sweep.live_images || failed;
}

static void close_folder(struct log_folder *folder, bool take_all)
{
    if (!sweep_folder(folder, true, take_all))
        file_remove_directory(AT_FDCWD, folder->path);
    held_files_deinit(&folder->held);
    cleanup_close(&folder->fd);
}

/* The lock on the folder itself keeps other runs from taking it for abandoned. */
static int make_folder(struct collector *collector, const char *parent)
{
    struct log_folder *folder = &collector->folder;
    AUTO_CLOSE int made = file_make_directory(parent);
    if (made < 0)
        return made;
    if (snprintf(folder->path, sizeof folder->path, "%s/XXXXXX", parent) >= FOLDER_PATH_MAX)
        return -ENAMETOOLONG;
    if (!mkdtemp(folder->path) ||
        (folder->fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0 ||
        flock(folder->fd, LOCK_EX) < 0 ||
        (collector->lock = openat(folder->fd, RUN_LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) <
            0 ||
        flock(collector->lock, LOCK_EX) < 0)
        return negative_errno();
    return held_files_listen(&folder->held, folder->fd);
}

int collector_init(struct collector *collector, const char *parent, struct log_sink sink)
{
    *collector = (struct collector){{.fd = -1, .held.listener = -1, .sink = sink}, .lock = -1};
    run_name_stream(STDERR_FILENO, collector->folder.run_stream);
    int error = make_folder(collector, parent);
    if (error == 0)
        return 0;
    cleanup_close(&collector->lock);
    if (collector->folder.fd >= 0)
        close_folder(&collector->folder, true);
    return log_error(error, "cannot make a folder for the sanitizers' logs in %s", parent);
}

void collector_sweep(struct collector *collector)
{
    sweep_folder(&collector->folder, false, false);
}

void collector_finish(struct collector *collector)
{
    for (int waited = 0;
         sweep_folder(&collector->folder, false, false) && waited < STRAGGLER_WAIT_MS;
         waited += STRAGGLER_PAUSE_MS)
        poll(NULL, 0, STRAGGLER_PAUSE_MS);
    cleanup_close(&collector->lock);
    close_folder(&collector->folder, true);
}

void collector_sweep_abandoned(const char *parent, struct log_sink sink)
{
    AUTO_DIRECTORY DIR *entries = opendir(parent);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        struct log_folder folder = {.held.listener = -1, .sink = sink};
        if (*entry->d_name == '.' || snprintf(folder.path, sizeof folder.path, "%s/%s", parent,
                                              entry->d_name) >= FOLDER_PATH_MAX)
            continue;
        AUTO_CLOSE int fd = open(folder.path, O_RDONLY | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
        if (fd < 0 || faccessat(fd, RUN_LOCK_NAME, F_OK, 0) < 0 || flock(fd, LOCK_EX | LOCK_NB) < 0)
            continue;
        folder.fd = take_fd(&fd);
        close_folder(&folder, false);
    }
}
