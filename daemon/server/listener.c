#include <fcntl.h>
#include <sys/socket.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/log.h"
#include "daemon/server/server.h"

static const double pause_seconds = 0.1;

enum {
    ACCEPTS_PER_TURN = 32
};

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(watcher->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            connection_open(server, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            /* The connection stays in the queue, so the loop would spin. */
            log_error(negative_errno(), "cannot accept a connection");
            ev_io_stop(loop, watcher);
            ev_timer_again(loop, &server->listener.pause);
            return;
        }
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    ev_timer_stop(loop, timer);
    ev_io_start(loop, &server->listener.readable);
}

void listener_start(struct server *server, int fd)
{
    struct listener *listener = &server->listener;
    listener->fd = fd;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    fcntl(fd, F_SETFL, O_NONBLOCK);
    ev_timer_init(&listener->pause, on_pause_over, 0, pause_seconds);
    ev_io_init(&listener->readable, on_readable, fd, EV_READ);
    ev_io_start(server->loop, &listener->readable);
}

void listener_stop(struct server *server)
{
    ev_io_stop(server->loop, &server->listener.readable);
    ev_timer_stop(server->loop, &server->listener.pause);
    cleanup_close(&server->listener.fd);
}
