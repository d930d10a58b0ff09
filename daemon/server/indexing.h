/* Getting the symbols of a report's modules, with indexers run as children where need be. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "lib/base/table.h"
#include "lib/report/report.h"

struct server;

/* One report's way through its modules. It waits for one job at a time, but has asked for all. */
struct acquisition {
    struct report *report;
    /* Called once the job that it waited for has ended. */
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
    struct indexing_lane *lane;
    struct cache_job *work;
    ev_io reply; /* active while it runs */
    uint64_t requested, started;
    TAILQ_HEAD(, acquisition) waiting;
};

/* Parts have a lane of their own, so that none waits behind a whole index or a download. */
enum {
    LANE_QUICK,
    LANE_SLOW,
    LANE_COUNT,
};

struct indexing_lane {
    TAILQ_HEAD(indexing_jobs, indexing_job) running, queued;
    struct table by_key;
    uint64_t running_count;
};

struct indexing {
    struct indexing_lane lanes[LANE_COUNT];
    uint64_t descriptors;
    ev_timer starter;
};

void indexing_init(struct server *server);
/* Ends the indexers. Nobody may be waiting for them. */
void indexing_deinit(struct server *server);

/* Gets symbols for each referenced module, and then calls `use`, again and again while that
 * returns -EBADMSG or -ENODATA as report_resolve does. Returns what `use` returned last, or -EAGAIN
 * if `resume` will be called, from which this is called again. Other errors are for lack of
 * resources. */
int indexing_run(struct server *server, struct acquisition *acquisition,
                 int (*use)(struct server *server, struct acquisition *acquisition));

/* Counts the report's descriptors among those that are held while they wait. */
void indexing_count_descriptors(struct server *server, struct acquisition *acquisition);

/* Stops waiting. The indexer carries on. */
void indexing_cancel(struct server *server, struct acquisition *acquisition);

/* Starts on the whole index of a module that has only parts, if there is one. */
void indexing_complete_one(struct server *server);

bool indexing_is_busy(const struct server *server);

/* Whether more reports can be let wait, given the descriptors that they hold. */
bool indexing_has_room(const struct server *server);
