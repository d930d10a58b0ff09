#include "daemon/server/waiter.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/server/connection.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/recovery.h"
#include "daemon/server/state.h"
#include "lib/base/hex.h"

struct waiter {
    LIST_ENTRY(waiter) link;
    struct connection *connection;
    enum wire_selector_kind kind;
    char value[RUN_ID_TEXT_SIZE]; /* the selector's, as far as it fits */
    uint64_t
        last_serial; /* later reports do not count, so that a stream of them cannot starve it */
    int loss;
    const struct task *awaited; /* NULL while the spools are being taken in */
};

static bool selects(const struct waiter *waiter, const struct task *task)
{
    char id[REPORT_ID_TEXT_SIZE];
    if (task->serial > waiter->last_serial)
        return false;
    /* Spools and journals are taken in no order, so any of their reports may be the latest. */
    if (waiter->kind == WIRE_SELECT_LATEST)
        return task->serial == waiter->last_serial || task->recovered;
    if (waiter->kind == WIRE_SELECT_RUN)
        return run_is_within(task->run, waiter->value);
    hex_encode(task->id, WIRE_ID_SIZE, id);
    return strncmp(id, waiter->value, strlen(waiter->value)) == 0;
}

static void destroy_waiter(void *context)
{
    struct waiter *waiter = context;
    LIST_REMOVE(waiter, link);
    free(waiter);
}

/* Nothing tells a spooled report's run before it is taken in, so a run waits for all of them. */
static bool waits_for_spools(const struct server *server, const struct waiter *waiter)
{
    int why = server->recovery->unfinished;
    return why == -EAGAIN ||
           (why == -EBUSY && waiter->kind == WIRE_SELECT_RUN && !server->pipeline->stalled_count);
}

/* A run must not pass for clean while a report of its may have been turned away. */
static int loss_of_run(const struct server *server, const struct waiter *waiter)
{
    if (waiter->kind != WIRE_SELECT_RUN)
        return 0;
    return server->pipeline->store_error ?: server->recovery->unfinished ?: pipeline_loss(server, waiter->value);
}

/* The value is how many reports had been stored or counted at the client's last reply. */
static void update_next(struct server *server, struct waiter *waiter)
{
    char count[REPORT_ID_TEXT_SIZE];
    snprintf(count, sizeof count, "%" PRIu64,
             server->statistics.written + server->statistics.counted);
    if (strcmp(count, waiter->value) == 0)
        return;
    struct connection *connection = waiter->connection;
    destroy_waiter(waiter);
    connection_reply(connection, WIRE_OK, count, (struct bytes){0});
}

/* Waits for the newest selected report, since the others will usually be done before it. */
static void update(struct server *server, struct waiter *waiter)
{
    if (!waiter->awaited) {
        if (waits_for_spools(server, waiter))
            return;
        waiter->last_serial = server->pipeline->last_serial;
        waiter->loss = loss_of_run(server, waiter);
    }
    const struct task *task = TAILQ_LAST(&server->pipeline->tasks, tasks);
    while (task && !selects(waiter, task))
        task = TAILQ_PREV(task, tasks, link);
    waiter->awaited = task;
    if (task && !task->stalled)
        return;
    struct connection *connection = waiter->connection;
    int error = task ? task->stalled : waiter->loss;
    destroy_waiter(waiter);
    connection_reply(connection, error ? WIRE_NO_SPACE : WIRE_OK, error ? strerror(-error) : "",
                     (struct bytes){0});
}

void waiters_update(struct server *server, const struct task *task)
{
    for (struct waiter *waiter = LIST_FIRST(&server->waiters->all), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->kind == WIRE_SELECT_NEXT)
            update_next(server, waiter);
        else if (waiter->awaited == task)
            update(server, waiter);
    }
}

static bool read_selector(struct bytes bytes, struct waiter *waiter)
{
    struct cursor records = cursor_over(bytes), fields;
    if (!wire_next_of_type(&records, WIRE_SELECTOR, &fields))
        return false;
    waiter->kind = cursor_u8(&fields);
    struct bytes value = wire_get_string(&fields);
    for (size_t i = 0; i < value.size && i < sizeof waiter->value - 1; i++)
        waiter->value[i] = (char)value.data[i];
    return !fields.failed && waiter->kind <= WIRE_SELECT_NEXT;
}

void waiter_start(struct server *server, const struct request *request)
{
    struct waiter *waiter = calloc(1, sizeof *waiter);
    if (!waiter) {
        connection_refuse(request->connection, WIRE_BUSY, "the daemon is out of memory");
    } else if (!read_selector(request->records, waiter)) {
        free(waiter);
        connection_refuse(request->connection, WIRE_MALFORMED, "a wait has no valid selector");
    } else {
        if (waiter->kind != WIRE_SELECT_NEXT)
            recovery_scan(server);
        waiter->connection = request->connection;
        LIST_INSERT_HEAD(&server->waiters->all, waiter, link);
        connection_put_off(request->connection, destroy_waiter, waiter);
        (waiter->kind == WIRE_SELECT_NEXT ? update_next : update)(server, waiter);
    }
}
