/* Reports that do not come through the socket: those in a spool, and those in the journal of a
 * server that died. */
#pragma once

#include <ev.h>
#include <stdint.h>
#include <sys/queue.h>

struct server;

struct recovery {
    int notifications; /* inotify, or -1 */
    ev_io notified;
    ev_timer next_scan;
    /* Why the last scan left reports in a spool, or 0: -EAGAIN if it soon goes on, -EBUSY for a
     * full queue, or the shortage that stopped it. */
    int unfinished;
    /* The files of one spool whose reports are in the journal, and wait for its flush. */
    struct {
        STAILQ_HEAD(, taken_file) files;
        size_t count, bytes;
        int folder;
        uint64_t flush;
    } taken;
};

void recovery_init(struct server *server);
void recovery_deinit(struct server *server);

/* Takes in spooled reports from now on as they appear, and not only when a client waits. */
void recovery_watch_spools(struct server *server);

void recovery_scan(struct server *server);

/* The flusher's `on_flushed`. */
void recovery_flushed(struct server *server, uint64_t flush, int error);
