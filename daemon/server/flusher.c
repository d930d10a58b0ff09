#include "daemon/server/flusher.h"

#include <stdlib.h>

#include "daemon/server/state.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/store/journal.h"

/* A reply that waits for a flush. */
struct receipt {
    TAILQ_ENTRY(receipt) link;
    struct connection *connection;
    uint64_t flush, started;
};

static void reply(struct server *server, struct connection *connection, uint64_t flush,
                  uint64_t started)
{
    const struct flusher *flusher = server->flusher;
    /* Only the last failure is remembered, so an earlier flush counts as failed too. The client
     * then spools a report that is stored once all the same. */
    if (flush && flush <= flusher->last_failed) {
        connection_refuse(connection, WIRE_NO_SPACE, "cannot write the journal: %s",
                          strerror(-flusher->error));
        return;
    }
    connection_reply(connection, WIRE_OK, "", (struct bytes){0});
    latency_add(&server->statistics.to_acknowledge, clock_monotonic() - started);
}

static void destroy_receipt(void *context)
{
    struct receipt *receipt = context;
    TAILQ_REMOVE(&receipt->connection->server->flusher->receipts, receipt, link);
    free(receipt);
}

void flusher_acknowledge(struct server *server, struct connection *connection, uint64_t flush,
                         uint64_t started)
{
    if (flush <= server->flusher->ended) {
        reply(server, connection, flush, started);
        return;
    }
    struct receipt *receipt = malloc(sizeof *receipt);
    if (!receipt) {
        connection_refuse(connection, WIRE_BUSY, "the daemon is out of memory");
        return;
    }
    *receipt = (struct receipt){.connection = connection, .flush = flush, .started = started};
    TAILQ_INSERT_TAIL(&server->flusher->receipts, receipt, link);
    connection_put_off(connection, destroy_receipt, receipt);
}

static int flush(void *context)
{
    const struct server *server = context;
    return journal_flush(server->journal);
}

static void begin(struct server *server)
{
    journal_begin_flush(server->journal);
    errand_start(&server->flusher->errand);
}

static void on_done(void *context, int error)
{
    struct server *server = context;
    struct flusher *flusher = server->flusher;
    journal_end_flush(server->journal, error);
    flusher->ended++;
    if (error < 0) {
        flusher->last_failed = flusher->ended;
        flusher->error = log_error(error, "cannot get the journal onto the disk");
    }
    if (flusher->wanted > flusher->ended)
        begin(server);
    for (struct receipt *receipt = TAILQ_FIRST(&flusher->receipts), *next; receipt;
         receipt = next) {
        next = TAILQ_NEXT(receipt, link);
        if (receipt->flush > flusher->ended)
            continue;
        TAILQ_REMOVE(&flusher->receipts, receipt, link);
        reply(server, receipt->connection, receipt->flush, receipt->started);
        free(receipt);
    }
    flusher->on_flushed(server, flusher->ended, error);
}

uint64_t flusher_request(struct server *server)
{
    struct flusher *flusher = server->flusher;
    flusher->wanted = flusher->ended + (flusher_is_busy(server) ? 2 : 1);
    if (!flusher_is_busy(server))
        begin(server);
    return flusher->wanted;
}

bool flusher_is_busy(const struct server *server)
{
    return server->flusher->errand.is_running;
}

void flusher_init(struct server *server, void (*on_flushed)(struct server *, uint64_t, int))
{
    struct flusher *flusher = server->flusher;
    flusher->on_flushed = on_flushed;
    TAILQ_INIT(&flusher->receipts);
    errand_init(&flusher->errand, server->loop, flush, on_done);
}

void flusher_deinit(struct server *server)
{
    errand_finish(&server->flusher->errand);
}
