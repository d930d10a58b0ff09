#include "lib/store/sync.h"

#include <pthread.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/store/folder.h"

enum {
    /* A report costs three syncs. For more than this, one sync of the whole file system is quicker,
     * though it also waits for what others have written there. */
    REPORTS_ONE_BY_ONE_MAX = 2048,
    /* The disk serves syncs that wait together with one flush. */
    THREADS_MAX = 32,
    THREAD_STACK_SIZE = 256 * 1024,
    PARENTS_MAX = 64,
};

struct work {
    int directory;
    int (*step)(int directory, const char *path);
    pthread_mutex_t mutex; /* over the rest */
    const char *next, *end;
    int error;
};

int sync_descriptor(int fd)
{
    return fsync(fd) < 0 && errno != EINVAL ? negative_errno() : 0;
}

int sync_path(int directory, const char *path)
{
    AUTO_CLOSE int fd = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0)
        return sync_descriptor(fd);
    /* A folder that this user cannot read is not one that symd has made. */
    return errno == ENOENT || errno == EACCES ? 0 : negative_errno();
}

static const char *take_path(struct work *work, int last_error)
{
    pthread_mutex_lock(&work->mutex);
    if (last_error < 0)
        work->error = last_error;
    const char *path = work->next < work->end ? work->next : NULL;
    if (path)
        work->next += strlen(path) + 1;
    pthread_mutex_unlock(&work->mutex);
    return path;
}

static void *sync_in_turn(void *context)
{
    struct work *work = context;
    int error = 0;
    for (const char *path; (path = take_path(work, error));)
        error = work->step(work->directory, path);
    return NULL;
}

int sync_in_threads(int directory, const struct buffer *paths,
                    int (*step)(int directory, const char *path))
{
    if (paths->failed)
        return -ENOMEM;
    if (!paths->size)
        return 0;
    const char *end = paths->data + paths->size;
    struct work work = {directory, step, PTHREAD_MUTEX_INITIALIZER, paths->data, end, 0};
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK_SIZE);
    pthread_t threads[THREADS_MAX];
    size_t started = 0;
    for (const char *path = paths->data; path < end && started < THREADS_MAX; started++) {
        path += strlen(path) + 1;
        if (pthread_create(&threads[started], &attributes, sync_in_turn, &work) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    sync_in_turn(&work);
    while (started)
        pthread_join(threads[--started], NULL);
    return work.error;
}

/* Goes up to the top of the folder's file system. */
static void add_folder_and_parents(struct buffer *paths, int folder)
{
    char path[sizeof "." + PARENTS_MAX * sizeof "/.."] = ".";
    struct stat here, above;
    bool has_parent = fstat(folder, &here) == 0;
    buffer_add(paths, ".", sizeof ".");
    char *end = path + 1;
    for (int i = 0; has_parent && i < PARENTS_MAX; i++) {
        end = stpcpy(end, "/..");
        has_parent = fstatat(folder, path, &above, 0) == 0 && above.st_dev == here.st_dev &&
                     above.st_ino != here.st_ino;
        if (has_parent) {
            buffer_add(paths, path, (size_t)(end - path) + 1);
            here = above;
        }
    }
}

int sync_folder_and_parents(int folder)
{
    AUTO_BUFFER struct buffer paths = {0};
    add_folder_and_parents(&paths, folder);
    return sync_in_threads(folder, &paths, sync_path);
}

void sync_group_add(struct sync_group *group, const char *id)
{
    static const char *const ends[] = {"/" STORE_TEXT_NAME, "/" STORE_JSON_NAME, ""};
    if (++group->count > REPORTS_ONE_BY_ONE_MAX)
        return;
    for (size_t i = 0; i < COUNT_OF(ends); i++) {
        buffer_printf(&group->paths, STORE_REPORTS_NAME "/%s%s", id, ends[i]);
        buffer_add_char(&group->paths, '\0');
    }
}

/* A commit lies in a catalog's write-ahead log. SQLite syncs what it moves out of there, and has no
 * lock on that file. */
static int add_catalog_logs(struct buffer *paths, int directory)
{
    AUTO_DIRECTORY DIR *files = NULL;
    int error = file_list_directory(directory, ".", &files);
    for (struct dirent *file; error == 0 && (file = readdir(files));)
        if (file_has_suffix(file->d_name, ".db-wal"))
            buffer_add(paths, file->d_name, strlen(file->d_name) + 1);
    return error;
}

static int sync_one_by_one(struct buffer *paths, int directory)
{
    int error = add_catalog_logs(paths, directory);
    if (error < 0)
        return error;
    buffer_add(paths, STORE_REPORTS_NAME, sizeof STORE_REPORTS_NAME);
    add_folder_and_parents(paths, directory);
    return sync_in_threads(directory, paths, sync_path);
}

int sync_group_finish(struct sync_group *group, int directory)
{
    bool is_large = group->count > REPORTS_ONE_BY_ONE_MAX;
    int error = is_large ? 0 : sync_one_by_one(&group->paths, directory);
    if (is_large || error_is_shortage(error))
        error = syncfs(directory) < 0 ? negative_errno() : 0;
    buffer_deinit(&group->paths);
    *group = (struct sync_group){0};
    return error;
}
