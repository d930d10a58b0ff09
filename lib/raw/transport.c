#include "lib/raw/transport.h"

#include <limits.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <time.h>

#include "lib/raw/phrase.h"
#include "lib/raw/settings.h"
#include "lib/raw/system_call.h"
#include "proto/places.h"

enum {
    BILLION = 1000000000,
    PIECES_PER_PACKET = 16,
};

/* How far a message has been sent. */
struct position {
    size_t piece, offset;
};

static uint64_t now_ns(clockid_t clock)
{
    struct kernel_time now = {0};
    SYSTEM_CALL(clock_gettime, clock, &now);
    return (uint64_t)now.seconds * BILLION + (uint64_t)now.fraction;
}

uint64_t transport_deadline(unsigned milliseconds)
{
    return now_ns(CLOCK_MONOTONIC) + (uint64_t)milliseconds * 1000000;
}

/* False once the deadline has passed. */
static bool time_left(uint64_t deadline, struct kernel_time *left)
{
    uint64_t now = now_ns(CLOCK_MONOTONIC);
    uint64_t span = deadline > now ? deadline - now : 0;
    left->seconds = span / BILLION > INT_MAX ? INT_MAX : (long)(span / BILLION);
    left->fraction = (long)(span % BILLION);
    return span > 0;
}

void transport_make_id(uint8_t id[WIRE_ID_SIZE])
{
    if (SYSTEM_CALL(getrandom, id, WIRE_ID_SIZE, GRND_NONBLOCK) == WIRE_ID_SIZE)
        return;
    /* Early in boot, or in a sandbox. The id only has to be unique. */
    struct wire_writer writer = {id, WIRE_ID_SIZE, 0};
    wire_put_integer(&writer, now_ns(CLOCK_REALTIME), 8);
    wire_put_integer(&writer, (uint64_t)SYSTEM_CALL(gettid), 4);
    wire_put_integer(&writer, (uintptr_t)&writer >> 4, 4);
}

/* Only a blocking connect waits for room in a full backlog; the send timeout bounds it. */
static int connect_address(const struct sockaddr_un *address, uint64_t deadline)
{
    int fd = system_avoid_standard(SYSTEM_CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    if (fd < 0)
        return fd;
    for (;;) {
        struct kernel_time left;
        bool in_time = time_left(deadline, &left);
        left.fraction = left.fraction / 1000 | 1; /* microseconds; zero would mean no limit */
        SYSTEM_CALL(setsockopt, fd, SOL_SOCKET, SO_SNDTIMEO, &left, sizeof left);
        int error = (int)SYSTEM_CALL(connect, fd, address, sizeof *address);
        if (error == 0)
            return fd;
        bool busy = error == -EINTR || error == -EAGAIN;
        if (!busy || !in_time) {
            system_close(fd);
            return busy ? -ETIMEDOUT : error;
        }
    }
}

static int connect_path(const char *path, uint64_t deadline)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct phrase name = phrase_over(address.sun_path, sizeof address.sun_path);
    phrase_add(&name, path);
    if (!name.cut)
        return connect_address(&address, deadline);

    int handle = system_open(AT_FDCWD, path, O_PATH);
    if (handle < 0)
        return handle;
    name = phrase_over(address.sun_path, sizeof address.sun_path);
    phrase_add(&name, "/proc/thread-self/fd/");
    phrase_add_number(&name, (uint64_t)handle, 10, 0);
    int fd = connect_address(&address, deadline);
    system_close(handle);
    return fd;
}

int transport_connect(const char *path, uint64_t deadline)
{
    if (path || (path = settings_get(SETTING_SOCKET)))
        return connect_path(path, deadline);

    char memory[PATH_MAX];
    struct phrase own = phrase_over(memory, sizeof memory);
    const char *folder = settings_get(SETTING_DIR), *runtime = settings_get(SETTING_RUNTIME_DIR);
    if (folder) {
        phrase_add(&own, folder);
    } else {
        phrase_add(&own, runtime ? runtime : "/run/user/");
        if (!runtime)
            phrase_add_number(&own, (uint64_t)SYSTEM_CALL(geteuid), 10, 0);
        phrase_add(&own, "/symd");
    }
    phrase_add(&own, "/" SOCKET_NAME);
    int fd = own.cut ? -ENAMETOOLONG : connect_path(own.text, deadline);
    if (fd >= 0 || fd == -ETIMEDOUT || folder)
        return fd;
    return connect_path(SYSTEM_RUN_DIR "/" SOCKET_NAME, deadline);
}

int transport_connect_abstract(const char *name, uid_t owner, uint64_t deadline)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct phrase text = phrase_over(address.sun_path + 1, sizeof address.sun_path - 1);
    phrase_add(&text, name);
    int fd = connect_address(&address, deadline);
    struct ucred peer = {.uid = (uid_t)-1};
    socklen_t size = sizeof peer;
    if (fd >= 0)
        SYSTEM_CALL(getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    if (fd < 0 || peer.uid == owner || peer.uid == (uid_t)SYSTEM_CALL(geteuid))
        return fd;
    system_close(fd);
    return -EACCES;
}

int transport_listen_abstract(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    struct phrase text = phrase_over(address.sun_path + 1, sizeof address.sun_path - 1);
    phrase_add(&text, name);
    int fd = system_avoid_standard(SYSTEM_CALL(socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0));
    long error = fd < 0 ? fd : SYSTEM_CALL(bind, fd, &address, sizeof address);
    if (error == 0 && (error = SYSTEM_CALL(listen, fd, SOMAXCONN)) == 0)
        return fd;
    system_close(fd);
    return (int)error;
}

int transport_wait(int connection, short event, uint64_t deadline)
{
    struct pollfd watched = {.fd = connection, .events = event};
    struct kernel_time left;
    if (!time_left(deadline, &left))
        return -ETIMEDOUT;
    long result = SYSTEM_CALL(ppoll, &watched, 1, &left);
    return result < 0 && result != -EINTR ? (int)result : 0;
}

/* Lists the next packet's worth of `message` and moves past it. Returns 0 at the end. */
static size_t gather(const struct outgoing *message, struct position *at, struct iovec *vectors)
{
    size_t count = 0, room = WIRE_PACKET_MAX;
    while (at->piece < message->piece_count && room && count < PIECES_PER_PACKET) {
        struct bytes piece = message->pieces[at->piece];
        size_t size = piece.size - at->offset < room ? piece.size - at->offset : room;
        if (size)
            vectors[count++] = (struct iovec){(void *)(piece.data + at->offset), size};
        room -= size;
        at->offset += size;
        if (at->offset == piece.size)
            *at = (struct position){at->piece + 1, 0};
    }
    return count;
}

static int send_packet(int connection, struct msghdr *packet, uint64_t deadline)
{
    for (;;) {
        long result = SYSTEM_CALL(sendmsg, connection, packet, MSG_NOSIGNAL | MSG_DONTWAIT);
        if (result >= 0)
            return 0;
        if (result == -ETOOMANYREFS && packet->msg_controllen)
            packet->msg_controllen = 0; /* the daemon can still try the paths */
        else if (result != -EAGAIN || (result = transport_wait(connection, POLLOUT, deadline)) < 0)
            return (int)result;
    }
}

int transport_send(int connection, const struct outgoing *message, uint64_t deadline)
{
    if (message->fd_count > WIRE_DESCRIPTORS_MAX)
        return -EINVAL;
    size_t fds_size = message->fd_count * sizeof(int);
    union {
        struct cmsghdr header;
        uint8_t space[CMSG_SPACE(WIRE_DESCRIPTORS_MAX * sizeof(int))];
    } control = {.header = {.cmsg_len = CMSG_LEN(fds_size),
                            .cmsg_level = SOL_SOCKET,
                            .cmsg_type = SCM_RIGHTS}};
    struct wire_writer rights = {control.space, sizeof control.space, CMSG_LEN(0)};
    wire_put_bytes(&rights, message->fds, fds_size);

    struct iovec vectors[PIECES_PER_PACKET];
    struct msghdr packet = {.msg_iov = vectors,
                            .msg_control = &control,
                            .msg_controllen = fds_size ? CMSG_LEN(fds_size) : 0};
    struct position at = {0};
    int error = 0;
    while (error == 0 && (packet.msg_iovlen = gather(message, &at, vectors))) {
        error = send_packet(connection, &packet, deadline);
        packet.msg_controllen = 0;
    }
    return error;
}

static long receive_packet(int connection, uint8_t *memory, size_t room, uint64_t deadline)
{
    for (;;) {
        long size = SYSTEM_CALL(recvfrom, connection, memory, room, MSG_DONTWAIT | MSG_TRUNC);
        if (size >= 0)
            return size == 0 ? -ECONNRESET : (size_t)size > room ? -EMSGSIZE : size;
        /* A reset is told once, ahead of what the daemon sent before it closed. */
        if (size != -ECONNRESET &&
            (size != -EAGAIN || (size = transport_wait(connection, POLLIN, deadline)) < 0))
            return size;
    }
}

int transport_receive(int connection, uint64_t deadline, uint8_t *memory, size_t capacity,
                      struct reply *reply)
{
    struct wire_header header;
    size_t size = 0;
    do {
        long more = receive_packet(connection, memory + size, capacity - size, deadline);
        if (more < 0)
            return (int)more;
        size += (size_t)more;
        if (!wire_get_header((struct bytes){memory, size}, &header) || header.type != WIRE_REPLY)
            return -EBADMSG;
    } while (size - WIRE_HEADER_SIZE < header.size);
    return transport_read_reply((struct bytes){memory, WIRE_HEADER_SIZE + header.size}, reply);
}

int transport_read_reply(struct bytes message, struct reply *reply)
{
    uint16_t type;
    struct cursor fields;
    if (message.size < WIRE_HEADER_SIZE)
        return -EBADMSG;
    reply->records = cursor_over(
        (struct bytes){message.data + WIRE_HEADER_SIZE, message.size - WIRE_HEADER_SIZE});
    if (!wire_next_record(&reply->records, &type, &fields) || type != WIRE_RESULT)
        return -EBADMSG;
    reply->result = cursor_u16(&fields);
    reply->text = wire_get_string(&fields);
    return fields.failed ? -EBADMSG : 0;
}

int transport_exchange(int connection, const struct outgoing *request, uint64_t deadline,
                       void *memory, size_t capacity, struct reply *reply)
{
    int error = transport_send(connection, request, deadline);
    if (error < 0 && error != -EPIPE && error != -ECONNRESET)
        return error;
    return transport_receive(connection, deadline, memory, capacity, reply);
}
