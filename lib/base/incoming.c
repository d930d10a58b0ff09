#include "lib/base/incoming.h"

#include "lib/base/cleanup.h"
#include "lib/base/socket.h"

void incoming_deinit(struct incoming *incoming)
{
    while (incoming->fd_count)
        cleanup_close(&incoming->fds[--incoming->fd_count]);
    buffer_deinit(&incoming->message);
}

/* Descriptors come with the first packet. The kernel closes any that come later. */
int incoming_add_packet(struct incoming *incoming, int connection)
{
    uint8_t packet[WIRE_PACKET_MAX];
    bool is_first = !incoming->message.size;
    struct received_fds received = {incoming->fds, .capacity = is_first ? WIRE_DESCRIPTORS_MAX : 0};
    ssize_t size = socket_receive_packet(connection, packet, sizeof packet, &received, 0);
    incoming->fd_count += received.count;
    if (size < 0)
        return (int)size;
    struct bytes bytes = {packet, size < WIRE_PACKET_MAX ? (size_t)size : sizeof packet};
    if (is_first) {
        incoming->has_header = wire_get_header(bytes, &incoming->header);
        incoming->lost_fds = received.some_lost;
    }
    if (size > WIRE_PACKET_MAX)
        return -EMSGSIZE;
    buffer_add(&incoming->message, bytes.data, bytes.size);
    return incoming->message.failed ? -ENOMEM : 0;
}

int incoming_receive(struct incoming *incoming, int connection)
{
    struct wire_header *header = &incoming->header;
    for (;;) {
        int error = incoming_add_packet(incoming, connection);
        if (error < 0)
            return error;
        if (!incoming->has_header || header->version != WIRE_VERSION ||
            header->size > WIRE_MESSAGE_MAX)
            return -EBADMSG;
        size_t size = incoming->message.size - WIRE_HEADER_SIZE;
        if (size >= header->size)
            return size == header->size ? 0 : -EBADMSG;
    }
}
