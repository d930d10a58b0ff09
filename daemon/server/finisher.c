#include "daemon/server/finisher.h"

#include "daemon/server/indexing.h"
#include "daemon/server/state.h"
#include "lib/finish/finish.h"
#include "lib/service/loop.h"

static void *finish(void *context)
{
    struct server *server = context;
    struct finisher *finisher = server->finisher;
    struct report *report = &finisher->task->report;
    struct store_item *item = &finisher->task->item;
    int error = finisher->task->is_prepared ? 0 : report_prepare(report);
    error = error ?: report_finish_now(report, finisher->cache, &item->text, &item->json);
    finisher->result = error ?: store_item_describe(item, report);
    cache_destroy(finisher->cache);
    pthread_mutex_lock(&finisher->mutex);
    if (!finisher->is_abandoned)
        ev_async_send(server->loop, &finisher->has_done);
    pthread_mutex_unlock(&finisher->mutex);
    return NULL;
}

static int start(struct server *server)
{
    struct finisher *finisher = server->finisher;
    struct cache_options options = settings_cache_options(&server->settings, server->paths->cache);
    int error = cache_create(&options, &finisher->cache);
    if (error == 0 && (error = loop_start_thread(&finisher->thread, finish, server)) < 0)
        cache_destroy(finisher->cache);
    return error;
}

static void hand_back(struct server *server, int result)
{
    struct task *task = server->finisher->task;
    server->finisher->task = NULL;
    task_mark_in_hand(task, false);
    server->indexing->descriptors -= task->acquisition.descriptors;
    server->finisher->on_finished(server, task, result);
}

static void start_next(struct server *server)
{
    struct finisher *finisher = server->finisher;
    while (!finisher->task && (finisher->task = STAILQ_FIRST(&finisher->queue))) {
        STAILQ_REMOVE_HEAD(&finisher->queue, queue_link);
        task_mark_in_hand(finisher->task, true);
        int error = start(server);
        if (error < 0)
            hand_back(server, error);
    }
}

static void on_done(struct ev_loop *loop, ev_async *async, int events)
{
    (void)async, (void)events;
    struct server *server = ev_userdata(loop);
    pthread_join(server->finisher->thread, NULL);
    hand_back(server, server->finisher->result);
    start_next(server);
}

void finisher_add(struct server *server, struct task *task)
{
    task->report.names_budget = 0;
    for (size_t i = 0; i < task->report.module_count; i++) {
        symbols_release(task->report.modules[i].symbols);
        task->report.modules[i].symbols = NULL;
    }
    indexing_count_descriptors(server, &task->acquisition);
    STAILQ_INSERT_TAIL(&server->finisher->queue, task, queue_link);
    start_next(server);
}

void finisher_init(struct server *server, void (*on_finished)(struct server *, struct task *, int))
{
    struct finisher *finisher = server->finisher;
    *finisher = (struct finisher){.on_finished = on_finished,
                                  .queue = STAILQ_HEAD_INITIALIZER(finisher->queue),
                                  .mutex = PTHREAD_MUTEX_INITIALIZER};
    ev_async_init(&finisher->has_done, on_done);
    ev_async_start(server->loop, &finisher->has_done);
}

struct task *finisher_deinit(struct server *server)
{
    struct finisher *finisher = server->finisher;
    if (!finisher->task)
        return NULL;
    pthread_mutex_lock(&finisher->mutex);
    finisher->is_abandoned = true;
    pthread_mutex_unlock(&finisher->mutex);
    pthread_detach(finisher->thread);
    task_mark_in_hand(finisher->task, false);
    return finisher->task;
}
