/* Getting the symbols of a report's modules, with indexers run as children where need be. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "daemon/base/table.h"
#include "daemon/report/report.h"

struct server;

/* One report's way through its modules. It waits for one indexer at a time, but has asked for all.
 */
struct acquisition {
    struct report *report;
    /* Called once the indexer that it waited for has ended. */
    void (*resume)(struct server *server, struct acquisition *acquisition);
    size_t next_module;
    unsigned builds; /* awaited for that module */
    bool begun, waiting;
    size_t descriptors; /* that it holds while it waits */
    TAILQ_ENTRY(acquisition) link;
    struct indexing_job *job;
};

struct indexing_job {
    TAILQ_ENTRY(indexing_job) link;
    struct cache_job *work;
    ev_child child;
    uint64_t requested;
    TAILQ_HEAD(, acquisition) waiting;
};

struct indexing {
    TAILQ_HEAD(indexing_jobs, indexing_job) running, queued;
    struct table by_key;
    uint64_t running_count, descriptors;
    ev_timer starter;
};

void indexing_init(struct server *server);
/* Ends the indexers. Nobody may be waiting for them. */
void indexing_deinit(struct server *server);

/* Returns 0 when each referenced module has symbols or has been given up, and -EAGAIN if `resume`
 * will be called, from which this is called again. Other errors are for lack of resources. */
int indexing_acquire(struct server *server, struct acquisition *acquisition);

/* Starts over, for a module whose index proved damaged. */
void indexing_rewind(struct acquisition *acquisition);

/* Stops waiting. The indexer carries on. */
void indexing_cancel(struct server *server, struct acquisition *acquisition);

/* Whether more reports can be let wait, given the descriptors that they hold. */
bool indexing_has_room(const struct server *server);
