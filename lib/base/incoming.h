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
};

#define AUTO_INCOMING __attribute__((cleanup(incoming_deinit)))

/* Closes the descriptors, and makes it ready for the next message. */
void incoming_deinit(struct incoming *incoming);

/* Reads on. Returns 0 once the message is whole, -EAGAIN if a connection that does not block has no
 * more for now, -ECONNRESET at its end, or -EBADMSG for anything but a message of this version. */
int incoming_receive(struct incoming *incoming, int connection);

static inline struct bytes incoming_records(const struct incoming *incoming)
{
    return (struct bytes){(uint8_t *)incoming->message.data + WIRE_HEADER_SIZE,
                          incoming->header.size};
}
