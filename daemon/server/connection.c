#include <inttypes.h>
#include <sys/socket.h>

#include "daemon/server/server.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

enum {
    PACKETS_PER_TURN = 16,
    REPLY_OVERHEAD = WIRE_HEADER_SIZE + WIRE_RECORD_HEADER_SIZE + 2 + 4,
};

static void drop_partial_request(struct connection *connection)
{
    for (size_t i = 0; i < connection->fd_count; i++)
        cleanup_close(&connection->fds[i]);
    free(connection->fds);
    connection->fds = NULL;
    connection->fd_count = 0;
    connection->server->connections.buffered_bytes -= connection->message.size;
    buffer_deinit(&connection->message);
}

static void connection_close(struct connection *connection)
{
    struct server *server = connection->server;
    if (connection->abandon)
        connection->abandon(connection->context);
    ev_io_stop(server->loop, &connection->io);
    ev_timer_stop(server->loop, &connection->timeout);
    close(connection->io.fd);
    drop_partial_request(connection);
    buffer_deinit(&connection->reply);
    LIST_REMOVE(connection, link);
    server->connections.count--;
    free(connection);
}

void connections_close_all(struct server *server)
{
    for (struct connection *connection = LIST_FIRST(&server->connections.all), *next; connection;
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
    connection->header = (struct wire_header){0};
    watch(connection, EV_READ);
}

void connection_reply(struct connection *connection, enum wire_result result, const char *text,
                      struct bytes records)
{
    connection->abandon = NULL;
    size_t length = strlen(text), size = REPLY_OVERHEAD + length + records.size;
    if (buffer_reserve(&connection->reply, size)) {
        struct wire_writer writer = {(uint8_t *)connection->reply.data, size, 0};
        wire_put_header(&writer, WIRE_REPLY, connection->header.id);
        size_t mark = wire_begin_record(&writer, WIRE_RESULT);
        wire_put_integer(&writer, result, 2);
        wire_put_string(&writer, text, length);
        wire_end_record(&writer, mark);
        wire_put_bytes(&writer, records.data, records.size);
        wire_end_message(&writer);
        connection->reply.size = size;
    }
    send_reply(connection);
}

void connection_refuse(struct connection *connection, enum wire_result result, const char *format,
                       ...)
{
    AUTO_BUFFER struct buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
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

struct packet {
    uint8_t data[WIRE_PACKET_MAX];
    size_t size;
    int fds[WIRE_DESCRIPTORS_MAX];
    size_t fd_count;
    int flags;
};

/* Returns 1, 0 at the end of the stream, or a negative errno. */
static int receive_packet(int fd, struct packet *packet)
{
    union {
        char space[CMSG_SPACE(sizeof packet->fds)];
        struct cmsghdr alignment;
    } control;
    struct iovec piece = {packet->data, sizeof packet->data};
    struct msghdr header = {.msg_iov = &piece,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    packet->fd_count = 0;
    ssize_t size = recvmsg(fd, &header, MSG_CMSG_CLOEXEC);
    if (size < 0)
        return negative_errno();
    packet->size = (size_t)size;
    packet->flags = header.msg_flags;
    /* The kernel joins all of a packet's descriptors in one control message. */
    for (struct cmsghdr *part = CMSG_FIRSTHDR(&header); part; part = CMSG_NXTHDR(&header, part)) {
        if (part->cmsg_level == SOL_SOCKET && part->cmsg_type == SCM_RIGHTS) {
            packet->fd_count = (part->cmsg_len - CMSG_LEN(0)) / sizeof(int);
            memcpy(packet->fds, CMSG_DATA(part), packet->fd_count * sizeof(int));
        }
    }
    return size > 0;
}

static bool is_trusted(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

/* Refuses the request, and returns false, unless its first packet is acceptable. */
static bool begin_request(struct connection *connection, const struct packet *packet)
{
    struct wire_header *header = &connection->header;
    connection->started = clock_monotonic();
    if (!wire_get_header((struct bytes){packet->data, packet->size}, header))
        connection_refuse(connection, WIRE_MALFORMED,
                          "the packet does not start with a symd header");
    else if (!is_trusted(connection->io.fd))
        connection_refuse(connection, WIRE_DENIED, "this daemon serves only uid %u", geteuid());
    else if (header->version != WIRE_VERSION)
        connection_refuse(connection, WIRE_UNSUPPORTED,
                          "the message has wire version %u, and this daemon reads %d",
                          header->version, WIRE_VERSION);
    else if (header->size > WIRE_MESSAGE_MAX - WIRE_HEADER_SIZE)
        connection_refuse(connection, WIRE_TOO_LARGE,
                          "the message has %" PRIu32 " bytes; the limit is %d", header->size,
                          WIRE_MESSAGE_MAX);
    else if (packet->flags & MSG_CTRUNC)
        connection_refuse(connection, WIRE_BUSY, "the daemon has run out of descriptors");
    else
        return true;
    return false;
}

static bool keep_packet(struct connection *connection, struct packet *packet)
{
    struct server *server = connection->server;
    if (server->connections.buffered_bytes + server->pipeline.bytes >
        server->settings.pending_bytes)
        return false;
    if (!connection->message.size && packet->fd_count) {
        connection->fds = malloc(packet->fd_count * sizeof(int));
        if (!connection->fds)
            return false;
        memcpy(connection->fds, packet->fds, packet->fd_count * sizeof(int));
        connection->fd_count = packet->fd_count;
        packet->fd_count = 0;
    }
    buffer_add(&connection->message, packet->data, packet->size);
    server->connections.buffered_bytes += connection->message.failed ? 0 : packet->size;
    return !connection->message.failed;
}

static void dispatch(struct connection *connection, struct packet *last)
{
    /* The handler may close the connection, so the request's parts move out of it first. */
    AUTO_BUFFER struct buffer joined = connection->message;
    AUTO_FREE int *kept_fds = connection->fds;
    struct request request = {
        .connection = connection,
        .header = connection->header,
        .started = connection->started,
        .message = joined.size ? buffer_bytes(&joined) : (struct bytes){last->data, last->size},
        .fds = joined.size ? kept_fds : last->fds,
        .fd_count = joined.size ? connection->fd_count : last->fd_count,
    };
    request.records = (struct bytes){request.message.data + WIRE_HEADER_SIZE, request.header.size};
    connection->server->connections.buffered_bytes -= joined.size;
    connection->message = (struct buffer){0};
    connection->fds = NULL;
    connection->fd_count = 0;
    connection->closing = false;

    request_handle(connection->server, &request);
    for (size_t i = 0; i < request.fd_count; i++)
        cleanup_close(&request.fds[i]);
}

/* Returns true if the request goes on in another packet. Otherwise the connection may be gone. */
static bool take_packet(struct connection *connection, struct packet *packet)
{
    connection->closing = true;
    if (!connection->message.size && !begin_request(connection, packet))
        return false;
    size_t wanted = WIRE_HEADER_SIZE + (size_t)connection->header.size;
    size_t size = connection->message.size + packet->size;
    bool in_one_packet = packet->size == wanted;
    if (packet->flags & MSG_TRUNC)
        connection_refuse(connection, WIRE_TOO_LARGE, "a packet has more than %d bytes",
                          WIRE_PACKET_MAX);
    else if (size > wanted)
        connection_refuse(connection, WIRE_MALFORMED, "the message is longer than its header says");
    else if (!in_one_packet && !keep_packet(connection, packet))
        connection_refuse(connection, WIRE_BUSY, "the daemon has no room for the message");
    else if (size == wanted)
        dispatch(connection, packet);
    else
        return true;
    return false;
}

static void give_up(struct connection *connection, const char *how)
{
    if (!connection->message.size) {
        connection_close(connection);
        return;
    }
    connection->closing = true;
    connection_refuse(connection, WIRE_BUSY, "a client %s after %zu of a message's %zu bytes", how,
                      connection->message.size, WIRE_HEADER_SIZE + (size_t)connection->header.size);
}

static void receive(struct connection *connection)
{
    struct packet packet;
    bool more = true;
    for (int i = 0; i < PACKETS_PER_TURN && more; i++) {
        int result = receive_packet(connection->io.fd, &packet);
        if (result == -EAGAIN || result == -EINTR)
            break;
        /* A client that speaks before its reply has come has broken the protocol. */
        more = result > 0 && !connection->abandon;
        if (more)
            more = take_packet(connection, &packet);
        else
            give_up(connection, "left");
        for (size_t j = 0; j < packet.fd_count; j++)
            cleanup_close(&packet.fds[j]);
    }
    if (more && !connection->abandon)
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
    if (server->connections.count <
        (limit < server->settings.connections ? limit : server->settings.connections))
        return true;
    struct connection *connection, *oldest = NULL;
    LIST_FOREACH (connection, &server->connections.all, link) {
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
    LIST_INSERT_HEAD(&server->connections.all, connection, link);
    server->connections.count++;
    ev_io_init(&connection->io, on_ready, fd, EV_READ);
    ev_timer_init(&connection->timeout, on_timeout, 0, (double)server->settings.client_seconds);
    connection->io.data = connection->timeout.data = connection;
    connection->closing = !has_room;
    if (has_room)
        receive(connection); /* the request has usually come already */
    else
        connection_refuse(connection, WIRE_BUSY, "the daemon has too many connections");
}
