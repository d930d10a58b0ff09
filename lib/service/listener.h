/* Where connections come from: a listening socket, or the broker's channel. */
#pragma once

#include <ev.h>

struct listener_handlers {
    /* Returns a connection, -EAGAIN if none waits, or -ESHUTDOWN if none will ever come. */
    int (*next)(int fd);
    void (*opened)(struct ev_loop *loop, int connection);
    void (*ended)(struct ev_loop *loop); /* after -ESHUTDOWN */
};

struct listener {
    int fd; /* -1 unless it is started */
    struct listener_handlers handlers;
    ev_io readable;
    ev_timer pause;
};

/* Takes connections from `fd`, which the listener then owns. */
void listener_start(struct ev_loop *loop, struct listener *listener, int fd,
                    struct listener_handlers handlers);
void listener_stop(struct ev_loop *loop, struct listener *listener);

/* Takes the connections that are waiting now. */
void listener_drain(struct ev_loop *loop, struct listener *listener);
