/* The thread that writes finished reports to the store and applies retention, so that a slow disk
 * does not hold up the loop. It touches nothing of a task but its `item` and `outcome`.
 *
 * A bug's first report goes ahead of the queue, so that a flood of another does not delay it. */
#pragma once

#include <pthread.h>

#include "daemon/server/task.h"
#include "lib/config/settings.h"
#include "lib/store/retention.h"

STAILQ_HEAD(task_queue, task);

struct publisher {
    void (*on_published)(struct server *server, struct task *task);
    uint64_t backlog;  /* tasks added and not yet handed back; the loop's own */
    struct table bugs; /* those that have such tasks, or enough reports; the loop's own too */
    bool started;
    uint64_t bypassed; /* reports written since it last had the store's lock; the thread's own */
    pthread_t thread;
    ev_async has_done;

    pthread_mutex_t mutex; /* over all that follows */
    pthread_cond_t has_work;
    struct task_queue firsts, repeats, done;
    _Atomic bool has_firsts;
    struct retention retention;
    uint64_t pending_max;
    struct retention_removed removed;
    bool check_age, closing;
};

int publisher_init(struct server *server, void (*on_published)(struct server *, struct task *));
/* Stores what has been added, and ends the thread. */
void publisher_deinit(struct server *server);

/* For after that: removes what is over the limits. A run has read its pinned reports by the time
 * that it ends its private daemon. */
void publisher_trim_store(struct server *server);

/* `on_published` is called for the task later. Returns whether it goes ahead of the queue. */
bool publisher_add(struct publisher *publisher, struct task *task);

/* Whether this bug's last report was only counted, as its next will most likely be. */
bool publisher_is_counting(const struct publisher *publisher, const char *signature);

/* Sets the limits, and has the store checked against all of them. */
void publisher_apply_retention(struct publisher *publisher, const struct settings *settings);
