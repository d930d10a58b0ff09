#include <sys/prctl.h>

#include "daemon/broker/broker.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"

static const double batch_seconds = 0.05;
static const double retry_seconds = 1;

enum {
    BATCH_MAX = 256
};

static _Noreturn void hold_until_killed(pid_t broker)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getppid() == broker)
        pause();
    _exit(EXIT_SUCCESS);
}

static void close_batch(struct broker *broker)
{
    struct disposal *disposal = &broker->disposal;
    pid_t self = getpid(), holder = fork();
    if (holder == 0)
        hold_until_killed(self);
    if (holder < 0) {
        log_error(negative_errno(), "cannot start a process to close connections");
        disposal->due.repeat = retry_seconds;
        ev_timer_again(broker->loop, &disposal->due);
        return;
    }
    for (size_t i = 0; i < disposal->fds.size / sizeof(int); i++)
        close(((const int *)disposal->fds.data)[i]);
    kill(holder, SIGKILL);
    buffer_clear(&disposal->fds);
    ev_timer_stop(broker->loop, &disposal->due);
}

static void on_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    close_batch(ev_userdata(loop));
}

void disposal_add(struct broker *broker, int fd)
{
    struct disposal *disposal = &broker->disposal;
    buffer_add(&disposal->fds, &fd, sizeof fd);
    if (disposal->fds.failed) {
        disposal->fds.failed = false;
        close(fd);
    } else if (disposal->fds.size == BATCH_MAX * sizeof fd) {
        close_batch(broker);
    } else if (!ev_is_active(&disposal->due)) {
        ev_timer_stop(broker->loop, &disposal->due);
        ev_timer_init(&disposal->due, on_due, batch_seconds, batch_seconds);
        ev_timer_start(broker->loop, &disposal->due);
    }
}
