/* A wait for the disk that a thread does for the loop, one at a time. */
#pragma once

#include <ev.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

struct errand {
    struct ev_loop *loop;
    /* Each is given the loop's user data. The first runs in the thread, and the second in the loop.
     */
    int (*work)(void *context);
    void (*on_done)(void *context, int result);
    bool is_running, has_thread;
    int result;
    pthread_t thread;
    sem_t started, ended;
    ev_async has_ended;
};

void errand_init(struct errand *errand, struct ev_loop *loop, int (*work)(void *context),
                 void (*on_done)(void *context, int result));

/* It must not be running. If no thread can be had, the loop does the work itself. Either way,
 * `on_done` is called later. */
void errand_start(struct errand *errand);

/* Waits until it is not running, even if `on_done` starts it again, and ends the thread. */
void errand_finish(struct errand *errand);
