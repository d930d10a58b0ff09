#include "lib/service/listener.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "lib/base/cleanup.h"
#include "lib/base/log.h"

static const double pause_seconds = 0.1;

enum {
    CONNECTIONS_PER_TURN = 32
};

/* Returns 0 if more may be waiting, or the error that stopped it. */
static int take(struct ev_loop *loop, struct listener *listener, int most)
{
    for (int i = 0; i < most; i++) {
        int fd = listener->handlers.next(listener->fd);
        if (fd >= 0)
            listener->handlers.opened(loop, fd);
        else if (fd != -EINTR && fd != -ECONNABORTED)
            return fd;
    }
    return 0;
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct listener *listener = watcher->data;
    int error = take(loop, listener, CONNECTIONS_PER_TURN);
    if (error == -ESHUTDOWN) {
        listener->handlers.ended(loop);
    } else if (error < 0 && error != -EAGAIN) {
        /* The connection stays in the queue, so the loop would spin. */
        log_error(error, "cannot accept a connection");
        ev_io_stop(loop, watcher);
        ev_timer_again(loop, &listener->pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct listener *listener = timer->data;
    ev_timer_stop(loop, timer);
    ev_io_start(loop, &listener->readable);
}

void listener_start(struct ev_loop *loop, struct listener *listener, int fd,
                    struct listener_handlers handlers)
{
    listener->fd = fd;
    listener->handlers = handlers;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    ev_timer_init(&listener->pause, on_pause_over, 0, pause_seconds);
    ev_io_init(&listener->readable, on_readable, fd, EV_READ);
    listener->pause.data = listener->readable.data = listener;
    ev_io_start(loop, &listener->readable);
}

void listener_stop(struct ev_loop *loop, struct listener *listener)
{
    ev_io_stop(loop, &listener->readable);
    ev_timer_stop(loop, &listener->pause);
    cleanup_close(&listener->fd);
}

void listener_drain(struct ev_loop *loop, struct listener *listener)
{
    if (listener->fd >= 0)
        take(loop, listener, SOMAXCONN);
}
