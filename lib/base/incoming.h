/* A wire message that arrives on a connection, in packets, with its descriptors. */
#pragma once

#include "lib/base/buffer.h"
#include "proto/wire.h"

/* All zero is ready for a message. */
struct incoming {
    struct wire_header header;
    struct buffer message;
    int fds[WIRE_DESCRIPTORS_MAX]; /* those for which there was room; -1 once taken */
    size_t fd_count;
    bool has_header, lost_fds; /* what the first packet showed */
};

#define AUTO_INCOMING __attribute__((cleanup(incoming_deinit)))

/* Closes the descriptors, and makes it ready for the next message. */
void incoming_deinit(struct incoming *incoming);

/* Adds one packet. Returns -EAGAIN if a connection that does not block has none now, -ESHUTDOWN at
 * its end, and -EMSGSIZE or -ENOMEM for a packet that was read but not added. */
int incoming_add_packet(struct incoming *incoming, int connection);

/* Adds packets until the message is whole. -EBADMSG for anything but a message of this version. */
int incoming_receive(struct incoming *incoming, int connection);

static inline struct bytes incoming_records(const struct incoming *incoming)
{
    return (struct bytes){(uint8_t *)incoming->message.data + WIRE_HEADER_SIZE,
                          incoming->header.size};
}
