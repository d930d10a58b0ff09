#include "daemon/server/connection.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/socket.h"

enum {
    PACKETS_PER_TURN = 16
};

static void connection_close(struct connection *connection)
{
    struct server *server = connection->server;
    if (connection->abandon)
        connection->abandon(connection->context);
    ev_io_stop(server->loop, &connection->io);
    ev_timer_stop(server->loop, &connection->timeout);
    close(connection->io.fd);
    server->connections->buffered_bytes -= connection->incoming.message.size;
    incoming_deinit(&connection->incoming);
    buffer_deinit(&connection->reply);
    LIST_REMOVE(connection, link);
    server->connections->count--;
    free(connection);
}

void connections_close_all(struct server *server)
{
    for (struct connection *connection = LIST_FIRST(&server->connections->all), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        connection_close(connection);
    }
}

static void watch(struct connection *connection, int events)
{
    struct ev_loop *loop = connection->server->loop;
    if (!ev_is_active(&connection->io) || !(connection->io.events & events)) {
        ev_io_stop(loop, &connection->io);
        ev_io_modify(&connection->io, events);
        ev_io_start(loop, &connection->io);
    }
    ev_timer_again(loop, &connection->timeout);
}

static void send_reply(struct connection *connection)
{
    struct buffer *reply = &connection->reply;
    while (!reply->failed && connection->reply_sent < reply->size) {
        size_t left = reply->size - connection->reply_sent;
        ssize_t sent = send(connection->io.fd, reply->data + connection->reply_sent,
                            left < WIRE_PACKET_MAX ? left : WIRE_PACKET_MAX, MSG_NOSIGNAL);
        if (sent < 0 && (errno == EAGAIN || errno == EINTR)) {
            watch(connection, EV_WRITE);
            return;
        }
        reply->failed = sent < 0;
        connection->reply_sent += (size_t)sent;
    }
    if (reply->failed || connection->closing) {
        connection_close(connection);
        return;
    }
    buffer_deinit(reply);
    connection->reply_sent = 0;
    connection->incoming.header = (struct wire_header){0};
    watch(connection, EV_READ);
}

void connection_reply(struct connection *connection, enum wire_result result, const char *text,
                      struct bytes records)
{
    connection->abandon = NULL;
    size_t size = WIRE_REPLY_SIZE + strlen(text);
    if (buffer_reserve(&connection->reply, size + records.size)) {
        wire_put_reply(&(struct wire_writer){(uint8_t *)connection->reply.data, size, 0},
                       connection->incoming.header.id, result, text, records.size);
        connection->reply.size = size;
        buffer_add(&connection->reply, records.data, records.size);
    }
    send_reply(connection);
}

void connection_refuse(struct connection *connection, enum wire_result result, const char *format,
                       ...)
{
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    statistics_refuse(&connection->server->statistics, buffer_text(&text));
    connection_reply(connection, result, buffer_text(&text), (struct bytes){0});
}

void connection_put_off(struct connection *connection, void (*abandon)(void *context),
                        void *context)
{
    connection->abandon = abandon;
    connection->context = context;
    watch(connection, EV_READ);
    ev_timer_stop(connection->server->loop, &connection->timeout);
}

/* Refuses the request, and returns false, unless its first packet is acceptable. */
static bool begin_request(struct connection *connection)
{
    const struct wire_header *header = &connection->incoming.header;
    uid_t peer = socket_peer(connection->io.fd);
    connection->started = clock_monotonic();
    if (!connection->incoming.has_header)
        connection_refuse(connection, WIRE_MALFORMED,
                          "the packet does not start with a symd header");
    else if (peer != 0 && peer != geteuid())
        connection_refuse(connection, WIRE_DENIED, "this daemon serves only uid %u", geteuid());
    else if (header->version != WIRE_VERSION)
        connection_refuse(connection, WIRE_UNSUPPORTED,
                          "the message has wire version %u, and this daemon reads %d",
                          header->version, WIRE_VERSION);
    else if (header->size > WIRE_MESSAGE_MAX - WIRE_HEADER_SIZE)
        connection_refuse(connection, WIRE_TOO_LARGE,
                          "the message has %" PRIu32 " bytes; the limit is %d", header->size,
                          WIRE_MESSAGE_MAX);
    else if (connection->incoming.lost_fds)
        connection_refuse(connection, WIRE_BUSY, "the daemon has run out of descriptors");
    else
        return true;
    return false;
}

static void dispatch(struct connection *connection)
{
    /* The handler may close the connection, so the request moves out of it first. */
    struct server *server = connection->server;
    AUTO_INCOMING struct incoming whole = connection->incoming;
    connection->incoming.message = (struct buffer){0};
    connection->incoming.fd_count = 0;
    connection->closing = false;
    server->connections->buffered_bytes -= whole.message.size;
    struct request request = {
        .connection = connection,
        .header = whole.header,
        .started = connection->started,
        .message = buffer_bytes(&whole.message),
        .records = incoming_records(&whole),
        .fds = whole.fds,
        .fd_count = whole.fd_count,
    };
    server->connections->handle(server, &request);
}

static void give_up(struct connection *connection, const char *how)
{
    const struct incoming *incoming = &connection->incoming;
    if (!incoming->message.size || connection->abandon) {
        connection_close(connection);
        return;
    }
    connection->closing = true;
    connection_refuse(connection, WIRE_BUSY, "a client %s after %zu of a message's %zu bytes", how,
                      incoming->message.size, WIRE_HEADER_SIZE + (size_t)incoming->header.size);
}

/* Reads a packet. Returns 1 if the request goes on in another, -EAGAIN if none has come, and 0 once
 * the request has been dealt with, after which the connection may be gone. */
static int take_packet(struct connection *connection)
{
    struct server *server = connection->server;
    struct incoming *incoming = &connection->incoming;
    size_t before = incoming->message.size;
    bool has_room = server->connections->buffered_bytes + server->pending_bytes <=
                    server->settings.pending_bytes;
    int error = incoming_add_packet(incoming, connection->io.fd);
    size_t size = incoming->message.size;
    server->connections->buffered_bytes += size - before;
    if (error == -EAGAIN)
        return error;
    /* A client that speaks before its reply has come has broken the protocol. */
    if (connection->abandon || (error < 0 && error != -EMSGSIZE && error != -ENOMEM)) {
        give_up(connection, "left");
        return 0;
    }
    connection->closing = true;
    if (!before && !begin_request(connection))
        return 0;
    size_t wanted = WIRE_HEADER_SIZE + (size_t)incoming->header.size;
    bool is_one_packet = !before && size == wanted;
    if (error == -EMSGSIZE)
        connection_refuse(connection, WIRE_TOO_LARGE, "a packet has more than %d bytes",
                          WIRE_PACKET_MAX);
    else if (size > wanted)
        connection_refuse(connection, WIRE_MALFORMED, "the message is longer than its header says");
    else if (error < 0 || !(has_room || is_one_packet))
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room for the message");
    else if (size == wanted)
        dispatch(connection);
    else
        return 1;
    return 0;
}

static void receive(struct connection *connection)
{
    int result = 1;
    for (int i = 0; i < PACKETS_PER_TURN && result > 0; i++)
        result = take_packet(connection);
    if (result != 0 && !connection->abandon)
        watch(connection, EV_READ);
}

static void on_ready(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop;
    if (events & EV_WRITE)
        send_reply(watcher->data);
    else
        receive(watcher->data);
}

static void on_timeout(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct connection *connection = timer->data;
    if (connection->reply.size)
        connection_close(connection);
    else
        give_up(connection, "stalled");
}

/* Connections that say nothing make way for a new one, the oldest first. */
static bool make_room(struct server *server)
{
    uint64_t limit = server->descriptor_limit / 4;
    if (server->connections->count <
        (limit < server->settings.connections ? limit : server->settings.connections))
        return true;
    struct connection *connection, *oldest = NULL;
    LIST_FOREACH (connection, &server->connections->all, link) {
        if (!connection->abandon && !connection->reply.size && !ev_is_pending(&connection->io))
            oldest = connection;
    }
    if (oldest)
        give_up(oldest, "made way for another");
    return oldest;
}

void connection_open(struct server *server, int fd)
{
    bool has_room = make_room(server);
    struct connection *connection = calloc(1, sizeof *connection);
    if (!connection) {
        close(fd);
        statistics_refuse(&server->statistics, "out of memory");
        return;
    }
    connection->server = server;
    LIST_INSERT_HEAD(&server->connections->all, connection, link);
    server->connections->count++;
    ev_io_init(&connection->io, on_ready, fd, EV_READ);
    ev_timer_init(&connection->timeout, on_timeout, 0, (double)server->settings.client_seconds);
    connection->io.data = connection->timeout.data = connection;
    connection->closing = !has_room;
    if (has_room)
        receive(connection); /* the request has usually come already */
    else
        connection_refuse(connection, WIRE_BUSY, "the daemon has too many connections");
}
