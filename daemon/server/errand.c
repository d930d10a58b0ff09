#include "daemon/server/errand.h"

#include <errno.h>
#include <unistd.h>

#include "lib/service/loop.h"

static void do_work(struct errand *errand)
{
    errand->result = errand->work(ev_userdata(errand->loop));
    sem_post(&errand->ended);
    ev_async_send(errand->loop, &errand->has_ended);
}

/* Being started while it is not running tells the thread to end. */
static void *serve(void *context)
{
    struct errand *errand = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&errand->started)) == 0 && errand->is_running)
        do_work(errand);
    return NULL;
}

static void hand_back(struct errand *errand)
{
    errand->is_running = false;
    errand->on_done(ev_userdata(errand->loop), errand->result);
}

static void on_ended(struct ev_loop *loop, ev_async *async, int events)
{
    (void)loop, (void)events;
    struct errand *errand = async->data;
    if (sem_trywait(&errand->ended) == 0)
        hand_back(errand);
}

void errand_init(struct errand *errand, struct ev_loop *loop, int (*work)(void *context),
                 void (*on_done)(void *context, int result))
{
    *errand = (struct errand){.loop = loop, .work = work, .on_done = on_done};
    sem_init(&errand->started, 0, 0);
    sem_init(&errand->ended, 0, 0);
    ev_async_init(&errand->has_ended, on_ended);
    errand->has_ended.data = errand;
    /* The answer starts the next wait, so it goes ahead of the loop's other work. */
    ev_set_priority(&errand->has_ended, EV_MAXPRI);
    ev_async_start(loop, &errand->has_ended);
}

void errand_start(struct errand *errand)
{
    errand->is_running = true;
    if (!errand->has_thread)
        errand->has_thread = loop_start_thread(&errand->thread, serve, errand) == 0;
    if (errand->has_thread)
        sem_post(&errand->started);
    else
        do_work(errand);
}

void errand_finish(struct errand *errand)
{
    while (errand->is_running) {
        TEMP_FAILURE_RETRY(sem_wait(&errand->ended));
        hand_back(errand);
    }
    if (errand->has_thread) {
        sem_post(&errand->started);
        pthread_join(errand->thread, NULL);
    }
    errand->has_thread = false;
}
