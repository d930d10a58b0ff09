/* Unix sockets: listening, accepting, and passing connections on. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define SOCKET_NO_PEER ((uid_t) - 1)

/* Binds a SOCK_SEQPACKET socket to `path`, an absolute path of any length, for its owner alone,
 * and listens. A socket that is at `path` is replaced. Returns the descriptor. */
int socket_listen(const char *path);

/* Makes the folder of `path`, and takes the lock that says who may listen there. Returns a
 * descriptor that holds the lock, or -EADDRINUSE, also if systemd listens there. It waits two
 * seconds for a predecessor to let go: one that was killed while it started a child lives on in
 * that child's descriptors, until the exec. */
int socket_claim(const char *path);

/* Whether a connection to `path` would be taken, now or later. */
bool socket_is_listening(const char *path);

/* The next connection, which does not block. */
int socket_accept(int listener);

/* The user at the other end of a connection, or SOCKET_NO_PEER. */
uid_t socket_peer(int connection);

/* Where the descriptors of a packet go. The kernel closes those for which there is no room. */
struct received_fds {
    int *fds;
    size_t capacity; /* at most WIRE_DESCRIPTORS_MAX, which is the kernel's limit */
    size_t count;
    bool some_lost;
};

/* Returns the size of the next packet, which exceeds `capacity` if it was cut, or -ESHUTDOWN at the
 * end of the stream. `flags` is 0 or MSG_DONTWAIT, here and below. */
ssize_t socket_receive_packet(int channel, void *data, size_t capacity,
                              struct received_fds *received, int flags);

/* Send and receive one packet of just `size` bytes. The receiver gets -1 for each descriptor that
 * did not come, and -EBADMSG for a packet of another size. */
int socket_send(int channel, const void *data, size_t size, const int *fds, size_t count,
                int flags);
int socket_receive(int channel, void *data, size_t size, int *fds, size_t count, int flags);

/* Pass one descriptor in a packet of one byte. Neither blocks. The receiver gets -ESHUTDOWN at the
 * end of the stream, and -EMFILE for a descriptor that it had no room for, which is then lost. */
int socket_send_descriptor(int channel, int fd);
int socket_receive_descriptor(int channel);
