/* The requests that a client may make. */
#include "daemon/server/lookup.h"
#include "daemon/server/server.h"
#include "daemon/server/status.h"
#include "lib/base/cleanup.h"

static void (*const handlers[])(struct server *server, const struct request *request) = {
    [WIRE_SUBMIT] = pipeline_submit,
    [WIRE_LOOKUP] = lookup_start,
    [WIRE_STATUS] = status_reply,
    [WIRE_WAIT] = waiter_start,
};

void request_handle(struct server *server, const struct request *request)
{
    uint16_t type = request->header.type;
    server_touch(server);
    if (type < COUNT_OF(handlers) && handlers[type])
        handlers[type](server, request);
    else
        connection_refuse(request->connection, WIRE_UNSUPPORTED, "there is no request of type %u",
                          type);
}
