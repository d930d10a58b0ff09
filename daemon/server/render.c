#include "daemon/server/render.h"

#include "daemon/server/server.h"
#include "lib/base/cleanup.h"
#include "lib/finish/finish.h"
#include "lib/report/message.h"

struct rendering {
    struct acquisition acquisition; /* first, so that its callbacks can find the rest */
    struct connection *connection;
    struct report report;
    uint32_t room;
    struct buffer text;
};

static void destroy(void *context)
{
    struct rendering *rendering = context;
    indexing_cancel(rendering->connection->server, &rendering->acquisition);
    report_deinit(&rendering->report);
    buffer_deinit(&rendering->text);
    free(rendering);
}

static int finish(struct server *server, struct acquisition *acquisition)
{
    struct rendering *rendering = (struct rendering *)acquisition;
    AUTO_BUFFER struct buffer json = {0};
    return report_finish(&rendering->report, server->cache, &rendering->text, &json);
}

static void advance(struct server *server, struct acquisition *acquisition)
{
    struct rendering *rendering = (struct rendering *)acquisition;
    struct connection *connection = rendering->connection;
    int error = indexing_run(server, acquisition, finish);
    if (error == -EAGAIN) {
        connection_put_off(connection, destroy, rendering);
        return;
    }
    AUTO_BUFFER struct buffer text = rendering->text;
    rendering->text = (struct buffer){0};
    bool is_cut = text.size > rendering->room;
    if (is_cut) {
        const char *last_end = memrchr(text.data, '\n', rendering->room);
        text.size = last_end ? (size_t)(last_end + 1 - text.data) : 0;
    }
    destroy(rendering);
    if (error == 0)
        connection_reply(connection, is_cut ? WIRE_NO_SPACE : WIRE_OK, buffer_text(&text),
                         (struct bytes){0});
    else
        connection_refuse(connection, error == -EFBIG ? WIRE_TOO_LARGE : WIRE_BUSY,
                          "cannot render a report: %s", strerror(-error));
}

/* It is finished on the loop, so it must be one of those that take milliseconds. */
static int read_request(struct rendering *rendering, const struct request *request)
{
    struct report *report = &rendering->report;
    if (request->message.size >= FINISHER_FROM_SIZE)
        return report_fail(report, -E2BIG, "a report to render must be under %d bytes",
                           FINISHER_FROM_SIZE);
    report->names_budget = FINISHER_FROM_NAMES;
    struct cursor records = cursor_over(request->records), fields;
    for (uint16_t type; wire_next_record(&records, &type, &fields);)
        if (type == WIRE_ROOM)
            rendering->room = cursor_u32(&fields);
    return report_from_records(report, request->records, request->fds, request->fd_count)
               ?: report_prepare(report);
}

void render_start(struct server *server, const struct request *request)
{
    struct connection *connection = request->connection;
    struct rendering *rendering = indexing_has_room(server) ? calloc(1, sizeof *rendering) : NULL;
    if (!rendering) {
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room to render a report");
        return;
    }
    struct report *report = &rendering->report;
    rendering->connection = connection;
    rendering->acquisition = (struct acquisition){.report = report, .resume = advance};
    report_init(report);
    if (read_request(rendering, request) == 0) {
        advance(server, &rendering->acquisition);
        return;
    }
    connection_refuse(connection, report_refusal(report), "%s", report->error);
    report_deinit(report);
    free(rendering);
}
