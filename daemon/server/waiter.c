#include <stdlib.h>

#include "daemon/base/hash.h"
#include "daemon/base/hex.h"
#include "daemon/server/server.h"

struct waiter {
    LIST_ENTRY(waiter) link;
    struct connection *connection;
    enum wire_selector_kind kind;
    char id_prefix[REPORT_ID_TEXT_SIZE];
    uint64_t run_hash;
    uint64_t
        last_serial; /* later reports do not count, so that a stream of them cannot starve it */
    const struct task *awaited; /* NULL while the spools are being taken in */
};

static bool selects(const struct waiter *waiter, const struct task *task)
{
    char id[REPORT_ID_TEXT_SIZE];
    if (task->serial > waiter->last_serial)
        return false;
    if (waiter->kind == WIRE_SELECT_LATEST)
        return task->serial == waiter->last_serial;
    if (waiter->kind == WIRE_SELECT_RUN)
        return task->run_hash == waiter->run_hash;
    hex_encode(task->id, WIRE_ID_SIZE, id);
    return strncmp(id, waiter->id_prefix, strlen(waiter->id_prefix)) == 0;
}

static void destroy_waiter(void *context)
{
    struct waiter *waiter = context;
    LIST_REMOVE(waiter, link);
    free(waiter);
}

/* Waits for the newest selected report, since the others will usually be done before it. */
static void update(struct server *server, struct waiter *waiter)
{
    if (!waiter->awaited) {
        if (server->recovery.busy)
            return;
        waiter->last_serial = server->pipeline.last_serial;
    }
    const struct task *task = TAILQ_LAST(&server->pipeline.tasks, tasks);
    while (task && !selects(waiter, task))
        task = TAILQ_PREV(task, tasks, link);
    waiter->awaited = task;
    if (task && !task->stalled)
        return;
    struct connection *connection = waiter->connection;
    destroy_waiter(waiter);
    connection_reply(connection, task ? WIRE_NO_SPACE : WIRE_OK,
                     task ? strerror(-task->stalled) : "", (struct bytes){0});
}

void waiters_update(struct server *server, const struct task *task)
{
    for (struct waiter *waiter = LIST_FIRST(&server->waiters.all), *next; waiter; waiter = next) {
        next = LIST_NEXT(waiter, link);
        if (waiter->awaited == task)
            update(server, waiter);
    }
}

static bool read_selector(struct bytes bytes, struct waiter *waiter)
{
    struct cursor records = cursor_over(bytes), fields;
    for (uint16_t type; wire_next_record(&records, &type, &fields);) {
        if (type != WIRE_SELECTOR)
            continue;
        waiter->kind = cursor_u8(&fields);
        struct bytes value = wire_get_string(&fields);
        waiter->run_hash = hash_bytes(value.data, value.size);
        for (size_t i = 0; i < value.size && i < sizeof waiter->id_prefix - 1; i++)
            waiter->id_prefix[i] = (char)value.data[i];
        return !fields.failed && waiter->kind <= WIRE_SELECT_LATEST;
    }
    return false;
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
        recovery_scan(server);
        waiter->connection = request->connection;
        LIST_INSERT_HEAD(&server->waiters.all, waiter, link);
        connection_put_off(request->connection, destroy_waiter, waiter);
        update(server, waiter);
    }
}
