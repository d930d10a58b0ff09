/* Gets the journal onto the disk, and then acknowledges its reports. All that come during one flush
 * share the next. Flushes are numbered from 1. */
#pragma once

#include "daemon/server/connection.h"
#include "daemon/server/errand.h"

struct flusher {
    struct errand errand;
    void (*on_flushed)(struct server *server, uint64_t flush, int error);
    uint64_t wanted, ended;
    uint64_t last_failed;
    int error; /* of that one */
    TAILQ_HEAD(, receipt) receipts;
};

void flusher_init(struct server *server, void (*on_flushed)(struct server *, uint64_t, int));
/* Waits for the flushes that are wanted, and answers their clients. */
void flusher_deinit(struct server *server);

/* Returns the number of a flush that covers all that the journal has now. */
uint64_t flusher_request(struct server *server);

/* Replies to a SUBMIT, which came at `started`, once that flush has ended; at once for 0. */
void flusher_acknowledge(struct server *server, struct connection *connection, uint64_t flush,
                         uint64_t started);

bool flusher_is_busy(const struct server *server);
