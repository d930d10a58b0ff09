/* Finishes huge reports off the loop, where one would hold up every look-up for seconds. They go
 * one at a time, which bounds their memory, each in a thread that has a cache of its own. */
#pragma once

#include <pthread.h>

#include "daemon/server/task.h"

enum {
    /* A report takes milliseconds if its message and its frames' names are smaller than these. */
    FINISHER_FROM_SIZE = 256 << 10,
    FINISHER_FROM_NAMES = 4 << 20,
};

struct finisher {
    void (*on_finished)(struct server *server, struct task *task, int error);
    STAILQ_HEAD(, task) queue;
    struct task *task; /* in the thread, which touches nothing else but what follows */
    struct cache *cache;
    int result;
    pthread_t thread;
    ev_async has_done;
    pthread_mutex_t mutex; /* over `is_abandoned` and the use of `has_done` */
    bool is_abandoned;
};

void finisher_init(struct server *server, void (*on_finished)(struct server *, struct task *, int));

/* A report that is in the thread stays in the journal. The thread runs on until the process ends,
 * so its task, which this returns, must not be freed. NULL if there is none. */
struct task *finisher_deinit(struct server *server);

/* `on_finished` is called for the task later. */
void finisher_add(struct server *server, struct task *task);
