#include "daemon/server/lookup.h"

#include "daemon/server/connection.h"
#include "daemon/server/finisher.h"
#include "daemon/server/indexing.h"
#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/finish/finish.h"
#include "lib/report/message.h"
#include "lib/report/queries.h"

struct lookup {
    struct acquisition acquisition; /* first, so that its callbacks can find the look-up */
    struct connection *connection;
    bool is_render;
    struct queries queries; /* a RENDER has none, and `modules` is its whole report */
    uint32_t room;          /* for a RENDER's text */
    struct buffer reply;
};

static void destroy_lookup(void *context)
{
    struct lookup *lookup = context;
    indexing_cancel(lookup->connection->server, &lookup->acquisition);
    report_deinit(&lookup->queries.modules);
    buffer_deinit(&lookup->reply);
    free(lookup);
}

static int make_reply(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    AUTO_BUFFER struct buffer json = {0};
    return lookup->is_render
               ? report_finish(acquisition->report, server->cache, &lookup->reply, &json)
               : queries_answer(&lookup->queries, server->cache, &lookup->reply);
}

static void send_text(struct connection *connection, struct buffer *text, uint32_t room)
{
    bool is_cut = text->size > room;
    if (is_cut) {
        const char *last_end = memrchr(text->data, '\n', room);
        text->size = last_end ? (size_t)(last_end + 1 - text->data) : 0;
    }
    connection_reply(connection, is_cut ? WIRE_NO_SPACE : WIRE_OK, buffer_text(text),
                     (struct bytes){0});
}

static void advance(struct server *server, struct acquisition *acquisition)
{
    struct lookup *lookup = (struct lookup *)acquisition;
    struct connection *connection = lookup->connection;
    int error = indexing_run(server, acquisition, make_reply);
    if (error == -EAGAIN && !lookup->queries.no_wait) {
        connection_put_off(connection, destroy_lookup, lookup);
        return;
    }
    server->statistics.lookups += error == 0 ? lookup->queries.count : 0;
    /* A reply may close the connection, so the look-up ends first. */
    bool is_render = lookup->is_render;
    uint32_t room = lookup->room;
    AUTO_BUFFER struct buffer reply = lookup->reply;
    lookup->reply = (struct buffer){0};
    destroy_lookup(lookup);
    if (error == 0 && is_render)
        send_text(connection, &reply, room);
    else if (error == 0)
        connection_reply(connection, WIRE_OK, "", buffer_bytes(&reply));
    else if (error == -EAGAIN)
        connection_reply(connection, WIRE_NOT_READY, "the index is being built", (struct bytes){0});
    else
        connection_refuse(connection, is_render && error == -EFBIG ? WIRE_TOO_LARGE : WIRE_BUSY,
                          "cannot %s: %s", is_render ? "render a report" : "look up",
                          strerror(-error));
}

/* It is finished on the loop, so it must be one of those that take milliseconds. */
static int read_report(struct lookup *lookup, const struct request *request)
{
    struct report *report = &lookup->queries.modules;
    *report = report_empty();
    if (request->message.size >= FINISHER_FROM_SIZE)
        return report_fail(report, -E2BIG, "a report to render must be under %d bytes",
                           FINISHER_FROM_SIZE);
    report->names_budget = FINISHER_FROM_NAMES;
    struct cursor records = cursor_over(request->records), fields;
    while (wire_next_of_type(&records, WIRE_ROOM, &fields))
        lookup->room = cursor_u32(&fields);
    return report_from_records(report, request->records, request->fds, request->fd_count)
               ?: report_prepare(report);
}

void lookup_start(struct server *server, const struct request *request)
{
    struct connection *connection = request->connection;
    bool is_render = request->header.type == WIRE_RENDER;
    struct lookup *lookup = indexing_has_room(server) ? malloc(sizeof *lookup) : NULL;
    if (!lookup) {
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room %s",
                          is_render ? "to render a report" : "for a look-up");
        return;
    }
    struct report *report = &lookup->queries.modules;
    *lookup =
        (struct lookup){{.report = report, .resume = advance}, connection, .is_render = is_render};
    int error = is_render ? read_report(lookup, request)
                          : queries_init(&lookup->queries, request->records, request->fds,
                                         request->fd_count);
    if (error == 0) {
        advance(server, &lookup->acquisition);
        return;
    }
    connection_refuse(connection, report_refusal(report), "%s", report->error);
    report_deinit(report);
    free(lookup);
}
