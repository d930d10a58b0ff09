#include "daemon/server/lookup.h"

#include "daemon/server/server.h"
#include "lib/base/cleanup.h"
#include "lib/report/message.h"
#include "lib/report/queries.h"

struct lookup {
    struct acquisition acquisition; /* first, so that its callback can find the look-up */
    struct connection *connection;
    struct queries queries;
    struct buffer answers;
};

static void destroy_lookup(void *context)
{
    struct lookup *lookup = context;
    indexing_cancel(lookup->connection->server, &lookup->acquisition);
    report_deinit(&lookup->queries.modules);
    buffer_deinit(&lookup->answers);
    free(lookup);
}

static int add_answers(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    return queries_answer(&lookup->queries, server->cache, &lookup->answers);
}

static void advance(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    struct connection *connection = lookup->connection;
    int error = indexing_run(server, acquisition, add_answers);
    if (error == -EAGAIN && !lookup->queries.no_wait) {
        connection_put_off(connection, destroy_lookup, lookup);
        return;
    }

    server->statistics.lookups += error == 0 ? lookup->queries.count : 0;
    AUTO_BUFFER struct buffer answers = lookup->answers;
    lookup->answers = (struct buffer){0};
    destroy_lookup(lookup);
    if (error == 0)
        connection_reply(connection, WIRE_OK, "", buffer_bytes(&answers));
    else if (error == -EAGAIN)
        connection_reply(connection, WIRE_NOT_READY, "the index is being built", (struct bytes){0});
    else
        connection_refuse(connection, WIRE_BUSY, "cannot look up: %s", strerror(-error));
}

void lookup_start(struct server *server, const struct request *request)
{
    struct connection *connection = request->connection;
    struct lookup *lookup = indexing_has_room(server) ? calloc(1, sizeof *lookup) : NULL;
    if (!lookup) {
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room for a look-up");
        return;
    }
    struct report *modules = &lookup->queries.modules;
    lookup->connection = connection;
    lookup->acquisition = (struct acquisition){.report = modules, .resume = advance};
    if (queries_init(&lookup->queries, request->records, request->fds, request->fd_count) == 0) {
        advance(server, &lookup->acquisition);
        return;
    }
    connection_refuse(connection, report_refusal(modules), "%s", modules->error);
    report_deinit(modules);
    free(lookup);
}
