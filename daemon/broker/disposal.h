/* Closing descriptors that a client has had a hand in.
 *
 * An unread connection can hold passed descriptors, and dropping the last reference to one can
 * block for as long as its sender likes. So the broker closes its connections only while a child
 * has copies of them, and the last reference goes when that child dies. */
#pragma once

#include <ev.h>

#include "lib/base/buffer.h"

struct broker;

struct disposal {
    struct buffer fds; /* of ints */
    ev_timer due;
};

/* Takes over `fd`, and closes it with others, a moment later. */
void disposal_add(struct broker *broker, int fd);
