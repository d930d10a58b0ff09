#include <errno.h>

#include "daemon/server/server.h"
#include "lib/base/log.h"
#include "lib/service/loop.h"

enum {
    /* The store's lock is given up, and tasks handed back, after this many. */
    BATCH_MAX = 32
};

struct batch {
    struct task_queue tasks;
    struct retention retention;
    struct retention_removed removed;
    bool check_age;
};

static bool take_batch(struct publisher *publisher, struct batch *batch)
{
    pthread_mutex_lock(&publisher->mutex);
    while (STAILQ_EMPTY(&publisher->to_do) && !publisher->check_age && !publisher->closing)
        pthread_cond_wait(&publisher->has_work, &publisher->mutex);
    *batch = (struct batch){.retention = publisher->retention, .check_age = publisher->check_age};
    publisher->check_age = false;
    STAILQ_INIT(&batch->tasks);
    struct task *task;
    for (int i = 0; i < BATCH_MAX && (task = STAILQ_FIRST(&publisher->to_do)); i++) {
        STAILQ_REMOVE_HEAD(&publisher->to_do, queue_link);
        STAILQ_INSERT_TAIL(&batch->tasks, task, queue_link);
    }
    pthread_mutex_unlock(&publisher->mutex);
    return batch->check_age || !STAILQ_EMPTY(&batch->tasks);
}

static void write_batch(struct store *store, struct batch *batch)
{
    int error = store_lock(store);
    for (struct task *task = STAILQ_FIRST(&batch->tasks); task;
         task = STAILQ_NEXT(task, queue_link)) {
        task->outcome = error < 0 ? error : store_publish(store, &task->item);
        task->item.is_too_large = error == 0 && store_blames_size(store, task->outcome);
    }
    if (error < 0)
        return;
    error = retention_enforce(store, &batch->retention, batch->check_age, &batch->removed);
    if (error < 0)
        log_error(error, "cannot remove old reports");
    store_unlock(store);
}

static void *publish(void *context)
{
    struct server *server = context;
    struct publisher *publisher = &server->publisher;
    for (struct batch batch; take_batch(publisher, &batch);) {
        write_batch(&server->store, &batch);
        pthread_mutex_lock(&publisher->mutex);
        STAILQ_CONCAT(&publisher->done, &batch.tasks);
        publisher->removed.count += batch.removed.count;
        pthread_mutex_unlock(&publisher->mutex);
        ev_async_send(server->loop, &publisher->has_done);
    }
    /* A run has read its pinned reports by the time that it ends its private daemon. */
    struct batch last = {.tasks = STAILQ_HEAD_INITIALIZER(last.tasks),
                         .retention = publisher->retention};
    if (server->store.totals.count > last.retention.count ||
        server->store.totals.bytes > last.retention.bytes)
        write_batch(&server->store, &last);
    return NULL;
}

static void hand_back(struct server *server)
{
    struct publisher *publisher = &server->publisher;
    struct task_queue done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&publisher->mutex);
    STAILQ_CONCAT(&done, &publisher->done);
    server->statistics.evicted = publisher->removed.count;
    pthread_mutex_unlock(&publisher->mutex);
    for (struct task *task = STAILQ_FIRST(&done), *next; task; task = next) {
        next = STAILQ_NEXT(task, queue_link);
        publisher->backlog--;
        publisher->on_published(server, task);
    }
}

static void on_done(struct ev_loop *loop, ev_async *async, int events)
{
    (void)async, (void)events;
    hand_back(ev_userdata(loop));
}

void publisher_add(struct publisher *publisher, struct task *task)
{
    publisher->backlog++;
    pthread_mutex_lock(&publisher->mutex);
    STAILQ_INSERT_TAIL(&publisher->to_do, task, queue_link);
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
}

void publisher_apply_retention(struct publisher *publisher, const struct retention *retention)
{
    pthread_mutex_lock(&publisher->mutex);
    publisher->retention = *retention;
    publisher->check_age = true;
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
}

int publisher_init(struct server *server, void (*on_published)(struct server *, struct task *))
{
    struct publisher *publisher = &server->publisher;
    *publisher = (struct publisher){
        .on_published = on_published,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .to_do = STAILQ_HEAD_INITIALIZER(publisher->to_do),
        .done = STAILQ_HEAD_INITIALIZER(publisher->done),
        .retention = server->settings.retention,
        .check_age = true,
    };
    ev_async_init(&publisher->has_done, on_done);
    ev_async_start(server->loop, &publisher->has_done);

    int error = loop_start_thread(&publisher->thread, publish, server);
    publisher->started = error == 0;
    return error < 0 ? log_error(error, "cannot start a thread") : 0;
}

void publisher_deinit(struct server *server)
{
    struct publisher *publisher = &server->publisher;
    if (!publisher->started)
        return;
    pthread_mutex_lock(&publisher->mutex);
    publisher->closing = true;
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
    pthread_join(publisher->thread, NULL);
    hand_back(server);
}
