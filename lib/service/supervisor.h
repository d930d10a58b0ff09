/* Life under systemd: the activated socket, notifications and the watchdog. */
#pragma once

#include <ev.h>
#include <sys/types.h>

/* Returns the listening socket that systemd passed, or else a new one at `path`. Only in the second
 * case `*claim` is set: see socket_claim. Logs its errors. */
int supervisor_listen(const char *path, mode_t mode, int *claim);

/* Says that the daemon is ready, and feeds the watchdog from the loop if there is one. */
void supervisor_start(struct ev_loop *loop, ev_timer *watchdog);

void supervisor_announce_stop(void);
