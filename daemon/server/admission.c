#include "daemon/server/admission.h"

#include <inttypes.h>

#include "daemon/server/flusher.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/state.h"
#include "lib/base/clock.h"

/* A token bucket that holds one second's worth. */
static bool is_within_rate(struct server *server)
{
    struct pipeline *pipeline = server->pipeline;
    double rate = (double)server->settings.reports_per_second;
    double now = (double)clock_monotonic() / MICROSECONDS_PER_SECOND;
    double allowance = pipeline->allowance + (now - pipeline->allowance_time) * rate;
    pipeline->allowance = allowance < rate ? allowance : rate;
    pipeline->allowance_time = now;
    if (pipeline->allowance < 1)
        return false;
    pipeline->allowance--;
    return true;
}

void admission_submit(struct server *server, const struct request *request)
{
    struct connection *connection = request->connection;
    /* Looking for a folder is a tenth of the cost of a report that is only counted. Where some are,
     * it is left to the store to tell one that it has. */
    if (server->settings.retention.per_bug == STORE_UNLIMITED
            ? pipeline_knows(server, request->header.id)
            : table_get(&server->pipeline->by_id, request->header.id, WIRE_ID_SIZE) != NULL) {
        server->statistics.duplicates++;
        flusher_acknowledge(server, connection, flusher_request(server), request->started);
    } else if (server->stopping) {
        connection_refuse(connection, WIRE_BUSY, "the daemon is stopping");
    } else if (server->pipeline->store_error) {
        connection_refuse(connection, WIRE_NO_SPACE, "reports cannot be stored: %s",
                          strerror(-server->pipeline->store_error));
    } else if (pipeline_is_full(server)) {
        connection_refuse(connection, WIRE_BUSY, "the queue is full, with %" PRIu64 " reports",
                          server->pipeline->count);
    } else if (!is_within_rate(server)) {
        connection_refuse(connection, WIRE_BUSY, "more than %" PRIu64 " reports came in a second",
                          server->settings.reports_per_second);
    } else {
        pipeline_submit(server, request);
    }
}
