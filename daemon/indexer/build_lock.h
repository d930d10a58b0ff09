/* The lock by which only one process builds a module's whole index, or downloads its debug file.
 *
 * That can take minutes, so no deadline tells a slow holder from a suspended one. The holder shows
 * that it is running by touching the lock's file, and loses the lock if it stops doing so. */
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "lib/cache/folder.h"

struct build_lock {
    const char *folder;
    struct cache_key key;
    int fd;
    bool has_thread;
    pthread_t thread;
    sem_t released;
};

/* Waits for as long as another holder runs. The lock must not move until it is released. */
int build_lock_take(struct build_lock *lock, const char *folder, const struct cache_key *key);

/* Does nothing for a lock that is all zero, or could not be taken. */
void build_lock_release(struct build_lock *lock);
