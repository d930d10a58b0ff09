#include "lib/service/supervisor.h"

#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"

static int listen_alone(const char *path, mode_t mode, int *claim)
{
    *claim = socket_claim(path);
    if (*claim == -EADDRINUSE) {
        log_message("another symd is listening on %s", path);
        return *claim;
    }
    AUTO_CLOSE int listener = *claim < 0 ? *claim : socket_listen(path);
    if (listener < 0 || chmod(path, mode) < 0)
        return log_error(listener < 0 ? listener : negative_errno(), "cannot listen on %s", path);
    return take_fd(&listener);
}

int supervisor_listen(const char *path, mode_t mode, int *claim)
{
    int count = sd_listen_fds(1);
    if (count == 0)
        return listen_alone(path, mode, claim);
    if (count < 0)
        return log_error(count, "cannot take the socket from systemd");
    if (count == 1 && sd_is_socket(SD_LISTEN_FDS_START, AF_UNIX, SOCK_SEQPACKET, 1) > 0)
        return SD_LISTEN_FDS_START;
    return log_failure(-EPROTOTYPE,
                       "the socket unit must have one ListenSequentialPacket= and nothing else");
}

static void feed_watchdog(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    sd_notify(0, "WATCHDOG=1");
}

void supervisor_start(struct ev_loop *loop, ev_timer *watchdog)
{
    uint64_t microseconds;
    if (sd_watchdog_enabled(1, &microseconds) > 0) {
        ev_timer_init(watchdog, feed_watchdog, 0,
                      (double)microseconds / MICROSECONDS_PER_SECOND / 3);
        ev_timer_start(loop, watchdog);
    }
    sd_notify(0, "READY=1");
}

void supervisor_announce_stop(void)
{
    sd_notify(0, "STOPPING=1");
}
