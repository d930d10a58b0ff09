/* Listening on a Unix socket. */
#pragma once

/* Binds a SOCK_SEQPACKET socket to `path`, an absolute path of any length, for its owner alone,
 * and listens. A socket that is at `path` is replaced. Returns the descriptor. */
int socket_listen(const char *path);

/* Makes the folder of `path`, and takes the lock that says who may listen there. Returns a
 * descriptor that holds the lock, or -EADDRINUSE. */
int socket_claim(const char *path);
