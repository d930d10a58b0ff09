/* What the parts of a server share. It only points to the parts, so a file that uses one must
 * include that part's header, and the includes show which depends on which. */
#pragma once

#include <ev.h>

#include "daemon/server/statistics.h"
#include "lib/base/paths.h"
#include "lib/service/configuration.h"
#include "lib/service/listener.h"
#include "lib/store/store.h"

struct task;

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
    struct statistics statistics;
    uint64_t pending_bytes; /* of the reports in the pipeline */
    /* The publisher's thread reads these two. The first counts the reports that would come again
     * from the journal after a crash. The second says that there may be more, in the journal of a
     * server that died. */
    _Atomic uint64_t journaled_count;
    _Atomic bool is_recovering;

    struct connections *connections;
    struct pipeline *pipeline;
    struct indexing *indexing;
    struct finisher *finisher;
    struct publisher *publisher;
    struct flusher *flusher;
    struct checkpoint *checkpoint;
    struct recovery *recovery;
    struct waiters *waiters;
    struct json_t *earlier_counts; /* see status_load_counts */
    struct journald *journald;
    /* Called when `task` has ended or stalled, or with NULL after a scan of the spools. */
    void (*on_progress)(struct server *server, const struct task *task);

    bool stopping, has_had_client, has_had_lookup;
    bool is_private; /* it ends with one command, so it builds no index ahead of need */
    ev_timer settle, background, grace, idle, cache_renewal;
    ev_periodic daily;
    ev_prepare stop_check;
    ev_signal terminate, interrupt, hang_up;
};

/* Notes that work was done. A moment after the last, memory is given back. */
static inline void server_touch(struct server *server)
{
    ev_timer_again(server->loop, &server->settle);
    ev_timer_stop(server->loop, &server->background);
    if (ev_is_active(&server->idle))
        ev_timer_again(server->loop, &server->idle);
}
