/* The client's end of the socket, and the spool. Internal to the shim, the preload and symctl.
 *
 * Everything here is async-signal-safe, leaves errno alone, raises no signal, and makes raw system
 * calls, so that it also works inside a sanitizer's runtime. Errors are negative errno values. */
#pragma once

#include <poll.h>
#include <sys/types.h>

#include "proto/wire.h"

/* A message in pieces, with its header at the start of the first. */
struct outgoing {
    const struct bytes *pieces;
    size_t piece_count;
    const int *fds;
    size_t fd_count;
};

struct reply {
    enum wire_result result;
    struct bytes text;
    struct cursor records; /* those after the RESULT */
};

/* The moment `milliseconds` from now. */
uint64_t transport_deadline(unsigned milliseconds);

void transport_make_id(uint8_t id[WIRE_ID_SIZE]);

/* Connects to `path`, of any length. NULL stands for SYMD_SOCKET, or else SYMD_DIR's socket, or
 * else the user's and then the system's. Returns a descriptor. */
int transport_connect(const char *path, uint64_t deadline);

/* Sockets in the abstract namespace, which has no permissions. So the first gives -EACCES unless
 * the listener belongs to `owner` or to this process's user. */
int transport_connect_abstract(const char *name, uid_t owner, uint64_t deadline);
int transport_listen_abstract(const char *name);

/* Sleeps until the connection has this poll event, a signal comes or the deadline passes. Returns
 * -ETIMEDOUT if that has passed already. */
int transport_wait(int connection, short event, uint64_t deadline);

/* The two halves of transport_exchange. */
int transport_send(int connection, const struct outgoing *message, uint64_t deadline);
int transport_receive(int connection, uint64_t deadline, uint8_t *memory, size_t capacity,
                      struct reply *reply);

/* Finds the parts of a whole REPLY message. */
int transport_read_reply(struct bytes message, struct reply *reply);

/* Sends a request and reads its reply into `memory`, where `reply` then points. A refusal that the
 * daemon sent before it closed the connection counts as the reply. -ETIMEDOUT at the deadline,
 * -EMSGSIZE if the reply does not fit. If the kernel has too many descriptors in flight, the
 * request goes without its own. */
int transport_exchange(int connection, const struct outgoing *request, uint64_t deadline,
                       void *memory, size_t capacity, struct reply *reply);

/* Writes a SUBMIT message to the spool: SYMD_DIR's, or else the service's if it is installed, or
 * else the user's. -EXDEV if the process has changed its root since transport_note_root: no daemon
 * would look inside its jail. */
int transport_spool(const struct outgoing *message);
void transport_note_root(void);
