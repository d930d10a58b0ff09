/* One client's connection: packets in, a request at a time, and its reply out. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "lib/base/incoming.h"

struct server;
struct request;

struct connection {
    LIST_ENTRY(connection) link;
    struct server *server;
    ev_io io;
    ev_timer timeout;
    struct incoming incoming; /* as much of a request as has come; its header stays for the reply */
    uint64_t started;         /* when its first packet was read */
    struct buffer reply;
    size_t reply_sent;
    bool closing; /* the stream cannot be followed further, so this reply is the last */
    /* Set while the reply is put off. It is called if the client leaves first. */
    void (*abandon)(void *context);
    void *context;
};

struct connections {
    LIST_HEAD(, connection) all;
    uint64_t count, buffered_bytes;
    void (*handle)(struct server *server, const struct request *request);
};

/* A whole request, valid during the call that is given it. */
struct request {
    struct connection *connection;
    struct wire_header header;
    uint64_t started;
    struct bytes message, records;
    int *fds; /* those that are not taken are closed afterwards */
    size_t fd_count;
};

/* Takes over a non-blocking, connected socket. */
void connection_open(struct server *server, int fd);
void connections_close_all(struct server *server);

/* Each request gets one call of one of these two, now or after connection_put_off. The connection
 * may be gone afterwards. `records` follow the result. */
void connection_reply(struct connection *connection, enum wire_result result, const char *text,
                      struct bytes records);
/* Also logs and counts the refusal. */
void connection_refuse(struct connection *connection, enum wire_result result, const char *format,
                       ...) __attribute__((format(printf, 3, 4)));

void connection_put_off(struct connection *connection, void (*abandon)(void *context),
                        void *context);
