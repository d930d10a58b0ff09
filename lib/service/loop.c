#include "lib/service/loop.h"

#include <stdlib.h>

enum {
    ALLOCATION_ATTEMPTS = 100
};

/* libev aborts if this fails, so a shortage is given time to pass. */
static void *reallocate(void *memory, long size)
{
    if (size == 0) {
        free(memory);
        return NULL;
    }
    void *moved;
    for (int i = 1; !(moved = realloc(memory, (size_t)size)) && i < ALLOCATION_ATTEMPTS; i++)
        ev_sleep(0.005);
    return moved;
}

struct ev_loop *loop_create(void *user_data, bool reaps_children)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    ev_set_allocator(reallocate);
    struct ev_loop *loop = (reaps_children ? ev_default_loop : ev_loop_new)(EVFLAG_NOENV);
    if (loop)
        ev_set_userdata(loop, user_data);
    return loop;
}

void loop_watch_signal(struct ev_loop *loop, ev_signal *watcher, int number,
                       void (*handle)(struct ev_loop *loop, ev_signal *watcher, int events))
{
    ev_signal_init(watcher, handle, number);
    ev_signal_start(loop, watcher);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    sigprocmask(SIG_UNBLOCK, &set, NULL);
}

int loop_start_thread(pthread_t *thread, void *(*run)(void *context), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = -pthread_create(thread, NULL, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return error;
}
