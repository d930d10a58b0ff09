#include "lib/base/incoming.h"

#include <sys/socket.h>

#include "lib/base/cleanup.h"

void incoming_deinit(struct incoming *incoming)
{
    while (incoming->fd_count)
        cleanup_close(&incoming->fds[--incoming->fd_count]);
    buffer_deinit(&incoming->message);
}

/* Descriptors come with the first packet. The kernel closes any that come later. */
static int receive_packet(struct incoming *incoming, int connection)
{
    struct buffer *message = &incoming->message;
    if (!buffer_reserve(message, WIRE_PACKET_MAX))
        return -ENOMEM;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof incoming->fds)];
    struct msghdr packet = {.msg_iov =
                                &(struct iovec){message->data + message->size, WIRE_PACKET_MAX},
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = message->size ? 0 : CMSG_LEN(sizeof incoming->fds)};
    ssize_t size = TEMP_FAILURE_RETRY(recvmsg(connection, &packet, MSG_CMSG_CLOEXEC));
    if (size < 0)
        return negative_errno();
    const struct cmsghdr *rights = CMSG_FIRSTHDR(&packet);
    if (rights && rights->cmsg_level == SOL_SOCKET && rights->cmsg_type == SCM_RIGHTS) {
        incoming->fd_count = (rights->cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(incoming->fds, CMSG_DATA(rights), incoming->fd_count * sizeof(int));
    }
    message->size += (size_t)size;
    return !size ? -ECONNRESET : packet.msg_flags & MSG_TRUNC ? -EBADMSG : 0;
}

int incoming_receive(struct incoming *incoming, int connection)
{
    struct wire_header *header = &incoming->header;
    for (;;) {
        int error = receive_packet(incoming, connection);
        if (error < 0)
            return error;
        if (!wire_get_header(buffer_bytes(&incoming->message), header) ||
            header->version != WIRE_VERSION || header->size > WIRE_MESSAGE_MAX)
            return -EBADMSG;
        size_t size = incoming->message.size - WIRE_HEADER_SIZE;
        if (size >= header->size)
            return size == header->size ? 0 : -EBADMSG;
    }
}
