#include "daemon/indexer/build_lock.h"

#include <signal.h>

#include "daemon/indexer/child.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"

enum {
    STACK_SIZE = 256 * 1024, /* small, since a worker inherits it, and has a limit on memory */
    TOUCH_NANOSECONDS = 250 * 1000 * 1000,
    NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
};

static void *show_life(void *context)
{
    struct build_lock *lock = context;
    struct timespec next;
    do {
        futimens(lock->fd, NULL);
        clock_gettime(CLOCK_MONOTONIC, &next);
        next.tv_nsec += TOUCH_NANOSECONDS;
        next.tv_sec += next.tv_nsec / NANOSECONDS_PER_SECOND;
        next.tv_nsec %= NANOSECONDS_PER_SECOND;
    } while (sem_clockwait(&lock->released, CLOCK_MONOTONIC, &next) < 0);
    return NULL;
}

/* The thread takes no signals, since deadlines work by interrupting the main one. Without it,
 * others only build the same index again. */
static void start_thread(struct build_lock *lock)
{
    sigset_t all;
    sigfillset(&all);
    sem_init(&lock->released, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setsigmask_np(&attributes, &all);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    lock->has_thread = pthread_create(&lock->thread, &attributes, show_life, lock) == 0;
    pthread_attr_destroy(&attributes);
}

int build_lock_take(struct build_lock *lock, const char *folder, const struct cache_key *key)
{
    *lock = (struct build_lock){.key = *key, .fd = -EINTR};
    struct folder_path path = folder_path(folder, key->text, SUFFIX_LOCK);
    while (lock->fd == -EINTR) {
        struct file_stamp before = file_stamp_at(path.text);
        deadline_set(BRIEF_LOCK_SECONDS);
        lock->fd = folder_lock(folder, key->text, true);
        deadline_set(0);
        struct file_stamp after = file_stamp_at(path.text);
        if (lock->fd == -EINTR && after.inode && file_stamp_equal(&before, &after) &&
            unlink(path.text) < 0 && errno != ENOENT)
            return negative_errno();
    }
    if (lock->fd < 0)
        return lock->fd;
    lock->folder = folder;
    start_thread(lock);
    return 0;
}

void build_lock_release(struct build_lock *lock)
{
    if (lock->has_thread) {
        sem_post(&lock->released);
        pthread_join(lock->thread, NULL);
    }
    if (lock->folder)
        folder_unlock(lock->folder, lock->key.text, lock->fd);
}
