#include "daemon/server/publisher.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/server/state.h"
#include "lib/base/log.h"
#include "lib/service/loop.h"

enum {
    /* The store's lock is given up, and tasks handed back, after this many. */
    BATCH_MAX = 128,
    /* A commit costs as much as counting many reports, so in a flood they are left to gather. */
    GATHER_MICROSECONDS = 4000,
    COUNTING_BUGS_MAX = 65536,
};

struct bug {
    char signature[REPORT_SIGNATURE_SIZE];
    uint64_t backlog;
    bool is_counting;
};

struct batch {
    struct server *server;
    struct task_queue tasks;
    size_t count, counted;
    struct retention retention;
    struct retention_removed removed;
    bool check_age;
};

static void take_tasks(struct batch *batch, struct task_queue *queue)
{
    for (struct task *task; batch->count < BATCH_MAX && (task = STAILQ_FIRST(queue));
         batch->count++) {
        STAILQ_REMOVE_HEAD(queue, queue_link);
        STAILQ_INSERT_TAIL(&batch->tasks, task, queue_link);
    }
}

static bool take_batch(struct server *server, struct batch *batch)
{
    struct publisher *publisher = server->publisher;
    pthread_mutex_lock(&publisher->mutex);
    while (!publisher->has_firsts && STAILQ_EMPTY(&publisher->repeats) && !publisher->check_age &&
           !publisher->closing)
        pthread_cond_wait(&publisher->has_work, &publisher->mutex);
    *batch = (struct batch){
        .server = server, .retention = publisher->retention, .check_age = publisher->check_age};
    /* After a crash, a report that was counted comes again from the journal, and must be known. */
    uint64_t remembered = server->is_recovering
                              ? STORE_UNLIMITED
                              : 2 * publisher->pending_max + server->journaled_count;
    if (batch->retention.unstored < remembered)
        batch->retention.unstored = remembered;
    publisher->check_age = false;
    STAILQ_INIT(&batch->tasks);
    take_tasks(batch, &publisher->firsts);
    take_tasks(batch, &publisher->repeats);
    publisher->has_firsts = !STAILQ_EMPTY(&publisher->firsts);
    pthread_mutex_unlock(&publisher->mutex);
    return batch->check_age || batch->count;
}

static int write_tasks(struct store *store, void *context)
{
    struct batch *batch = context;
    struct publisher *publisher = batch->server->publisher;
    /* Nothing is removed without the lock, so the store is let grow to twice its limit at most. */
    if (store->is_bypassing && publisher->bypassed >= batch->retention.count)
        return -EBUSY;
    publisher->bypassed = store->is_bypassing ? publisher->bypassed + batch->count : 0;
    for (struct task *task = STAILQ_FIRST(&batch->tasks); task;
         task = STAILQ_NEXT(task, queue_link)) {
        task->outcome = store_publish(store, &task->item, batch->retention.per_bug);
        task->item.is_too_large = store_blames_size(store, task->outcome);
        batch->counted += task->outcome == STORE_COUNTED;
    }
    int error = retention_enforce(store, &batch->retention, batch->check_age,
                                  &publisher->has_firsts, &batch->removed);
    if (error < 0 && error != -EBADMSG)
        log_error(error, "cannot remove old reports");
    return 0;
}

static void write_batch(struct server *server, struct batch *batch)
{
    int error = store_write(&server->store, write_tasks, batch);
    for (struct task *task = STAILQ_FIRST(&batch->tasks); task && error < 0;
         task = STAILQ_NEXT(task, queue_link)) {
        task->outcome = error;
        task->item.is_too_large = false;
    }
}

static void *publish(void *context)
{
    struct server *server = context;
    struct publisher *publisher = server->publisher;
    for (struct batch batch; take_batch(server, &batch);) {
        write_batch(server, &batch);
        pthread_mutex_lock(&publisher->mutex);
        STAILQ_CONCAT(&publisher->done, &batch.tasks);
        publisher->removed.count += batch.removed.count;
        pthread_mutex_unlock(&publisher->mutex);
        ev_async_send(server->loop, &publisher->has_done);
        if (batch.counted && batch.count < BATCH_MAX && !publisher->has_firsts)
            usleep(GATHER_MICROSECONDS);
    }
    return NULL;
}

void publisher_trim_store(struct server *server)
{
    struct batch last = {.server = server,
                         .tasks = STAILQ_HEAD_INITIALIZER(last.tasks),
                         .retention = server->publisher->retention};
    if (server->is_recovering)
        last.retention.unstored = STORE_UNLIMITED;
    const struct catalog_totals *totals = &server->store.catalog.totals;
    if (totals->count > last.retention.count || totals->bytes > last.retention.bytes ||
        totals->unstored > last.retention.unstored)
        write_batch(server, &last);
}

static struct bug *find_bug(const struct publisher *publisher, const char *signature)
{
    return table_get(&publisher->bugs, signature, strlen(signature));
}

/* Without memory the bug goes unnoted, and only loses its place in the queue. */
static struct bug *add_bug(struct publisher *publisher, const char *signature)
{
    struct bug *bug = calloc(1, sizeof *bug);
    if (bug &&
        table_put(&publisher->bugs, strncat(bug->signature, signature, REPORT_SIGNATURE_SIZE - 1),
                  strlen(signature), bug) == 0)
        return bug;
    free(bug);
    return NULL;
}

static void note_outcome(struct publisher *publisher, const struct task *task)
{
    struct bug *bug = find_bug(publisher, task->item.entry.fields[CATALOG_SIGNATURE]);
    if (!bug || !bug->backlog)
        return;
    bug->is_counting = task->outcome == STORE_COUNTED && publisher->bugs.count <= COUNTING_BUGS_MAX;
    if (!--bug->backlog && !bug->is_counting) {
        table_remove(&publisher->bugs, bug->signature, strlen(bug->signature));
        free(bug);
    }
}

static void hand_back(struct server *server)
{
    struct publisher *publisher = server->publisher;
    struct task_queue done = STAILQ_HEAD_INITIALIZER(done);
    pthread_mutex_lock(&publisher->mutex);
    STAILQ_CONCAT(&done, &publisher->done);
    server->statistics.evicted = publisher->removed.count;
    pthread_mutex_unlock(&publisher->mutex);
    for (struct task *task = STAILQ_FIRST(&done), *next; task; task = next) {
        next = STAILQ_NEXT(task, queue_link);
        publisher->backlog--;
        note_outcome(publisher, task);
        publisher->on_published(server, task);
    }
}

static void on_done(struct ev_loop *loop, ev_async *async, int events)
{
    (void)async, (void)events;
    hand_back(ev_userdata(loop));
}

bool publisher_add(struct publisher *publisher, struct task *task)
{
    const char *signature = task->item.entry.fields[CATALOG_SIGNATURE];
    struct bug *bug = find_bug(publisher, signature);
    bool is_first = !bug;
    if ((bug = bug ?: add_bug(publisher, signature)))
        bug->backlog++;
    publisher->backlog++;
    pthread_mutex_lock(&publisher->mutex);
    struct task_queue *queue = is_first ? &publisher->firsts : &publisher->repeats;
    STAILQ_INSERT_TAIL(queue, task, queue_link);
    publisher->has_firsts = !STAILQ_EMPTY(&publisher->firsts);
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
    return is_first;
}

bool publisher_is_counting(const struct publisher *publisher, const char *signature)
{
    const struct bug *bug = find_bug(publisher, signature);
    return bug && bug->is_counting;
}

void publisher_apply_retention(struct publisher *publisher, const struct settings *settings)
{
    pthread_mutex_lock(&publisher->mutex);
    publisher->retention = settings->retention;
    publisher->pending_max = settings->pending_reports;
    publisher->check_age = true;
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
}

int publisher_init(struct server *server, void (*on_published)(struct server *, struct task *))
{
    struct publisher *publisher = server->publisher;
    *publisher = (struct publisher){
        .on_published = on_published,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .has_work = PTHREAD_COND_INITIALIZER,
        .firsts = STAILQ_HEAD_INITIALIZER(publisher->firsts),
        .repeats = STAILQ_HEAD_INITIALIZER(publisher->repeats),
        .done = STAILQ_HEAD_INITIALIZER(publisher->done),
        .retention = server->settings.retention,
        .pending_max = server->settings.pending_reports,
        .check_age = server->settings.retention.seconds != STORE_UNLIMITED,
    };
    ev_async_init(&publisher->has_done, on_done);
    ev_async_start(server->loop, &publisher->has_done);

    int error = loop_start_thread(&publisher->thread, publish, server);
    publisher->started = error == 0;
    return error < 0 ? log_error(error, "cannot start a thread") : 0;
}

void publisher_deinit(struct server *server)
{
    struct publisher *publisher = server->publisher;
    if (!publisher->started)
        return;
    pthread_mutex_lock(&publisher->mutex);
    publisher->closing = true;
    pthread_mutex_unlock(&publisher->mutex);
    pthread_cond_signal(&publisher->has_work);
    pthread_join(publisher->thread, NULL);
    hand_back(server);
    size_t position = 0;
    for (struct bug *bug; (bug = table_next(&publisher->bugs, &position));)
        free(bug);
    table_deinit(&publisher->bugs);
}
