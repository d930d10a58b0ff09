/* Reports that do not come through the socket: those in a spool, and those in the journal of a
 * server that died. */
#pragma once

#include <ev.h>

struct server;

struct recovery {
    int notifications; /* inotify, or -1 */
    ev_io notified;
    ev_timer next_scan;
    /* Why the last scan left reports in a spool, or 0: -EAGAIN to let other work in, -EBUSY for a
     * full queue, or the shortage that stopped it. */
    int unfinished;
};

void recovery_init(struct server *server);
void recovery_deinit(struct server *server);

/* Takes in spooled reports from now on as they appear, and not only when a client waits. */
void recovery_watch_spools(struct server *server);

void recovery_scan(struct server *server);
