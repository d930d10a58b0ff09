/* The server: one event loop for one uid. pipeline.c has the way of a report.
 *
 * Calls go down this list, and what must go up is a callback that server_init sets: server, waiter,
 * recovery, pipeline and lookup, finisher and publisher, indexing and connection. */
#pragma once

#include <ev.h>

#include "daemon/server/connection.h"
#include "daemon/server/finisher.h"
#include "daemon/server/indexing.h"
#include "daemon/server/journald.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/publisher.h"
#include "daemon/server/recovery.h"
#include "daemon/server/statistics.h"
#include "daemon/server/waiter.h"
#include "lib/base/paths.h"
#include "lib/service/configuration.h"
#include "lib/service/listener.h"

struct server {
    struct ev_loop *loop;
    const struct paths *paths;
    const struct configuration *configuration;
    struct settings settings;
    uint64_t descriptor_limit;

    struct cache *cache;
    struct journal *journal;
    struct store store; /* the publisher's thread writes to it; the loop only looks for folders */
    struct store store_reader; /* the loop's own, for the totals in a status */

    struct listener listener;
    struct connections connections;
    struct pipeline pipeline;
    struct indexing indexing;
    struct finisher finisher;
    struct publisher publisher;
    struct recovery recovery;
    struct waiters waiters;
    struct statistics statistics;
    struct json_t *earlier_counts; /* see status_load_counts */
    struct journald journald;
    /* Called when `task` has ended or stalled, or with NULL after a scan of the spools. */
    void (*on_progress)(struct server *server, const struct task *task);

    bool stopping, has_had_client;
    bool is_private; /* it ends with one command, so it builds no index ahead of need */
    ev_timer settle, background, grace, idle, cache_renewal;
    ev_periodic daily;
    ev_prepare stop_check;
    ev_signal terminate, interrupt, hang_up;
};

/* Opens the cache, the journal and the store, and takes in what earlier servers and clients left.
 * `paths` and `configuration`, which SIGHUP reads again, must outlive the server. Logs its errors.
 * Call server_deinit in either case. */
int server_init(struct server *server, const struct paths *paths,
                const struct configuration *configuration, const struct settings *settings);
void server_deinit(struct server *server);

/* Takes connections from `fd`, which the server then owns. See listener.h for `next`. */
void server_listen(struct server *server, int fd, int (*next)(int fd));

/* Stops after `idle_time` with nothing to do, or after a moment if no client has ever come. */
void server_stop_when_idle(struct server *server);

/* Runs until SIGTERM, SIGINT or server_stop. */
void server_run(struct server *server);

/* Takes no more connections, and ends the loop once the pending reports are stored or cannot be.
 * Reports that are still waiting for an index after `grace_seconds`, unless that is 0, are left in
 * the journal. */
void server_stop(struct server *server, double grace_seconds);

/* Notes that work was done. A moment after the last, memory is given back. */
static inline void server_touch(struct server *server)
{
    ev_timer_again(server->loop, &server->settle);
    ev_timer_stop(server->loop, &server->background);
    if (ev_is_active(&server->idle))
        ev_timer_again(server->loop, &server->idle);
}
