/* What each program with an event loop does first. */
#pragma once

#include <ev.h>
#include <pthread.h>
#include <stdbool.h>

/* A loop, or NULL. Only one that reaps all children can watch them. SIGPIPE and SIGXFSZ are ignored
 * from here on. */
struct ev_loop *loop_create(void *user_data, bool reaps_children);

/* Also unblocks the signal, which the parent may have blocked so that it waits for its handler. */
void loop_watch_signal(struct ev_loop *loop, ev_signal *watcher, int number,
                       void (*handle)(struct ev_loop *loop, ev_signal *watcher, int events));

/* Starts a thread that leaves all signals to the loop. */
int loop_start_thread(pthread_t *thread, void *(*run)(void *context), void *context);
