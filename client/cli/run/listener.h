/* The run's end of proto/run.h: its folder, its two sockets and its mailbox. */
#pragma once

#include <poll.h>

#include "lib/base/incoming.h"
#include "proto/run.h"

enum {
    LISTENER_SOCKETS = 2,
    /* Connections whose message is not whole yet. Further ones wait in the kernel's queue. */
    LISTENER_CONNECTIONS_MAX = 8,
    LISTENER_WATCHED_MAX = LISTENER_SOCKETS + LISTENER_CONNECTIONS_MAX,
};

/* One message with the right key. Descriptors that are taken must be set to -1. */
struct run_message {
    const uint8_t *id;
    struct run_part part;
    struct bytes records;
    int *fds;
    size_t fd_count;
};

struct listener {
    struct buffer folder;
    char key[RUN_KEY_SIZE];
    int sockets[LISTENER_SOCKETS], mailbox;
    struct listener_connection {
        int fd;
        uint64_t deadline;
        struct incoming incoming;
    } connections[LISTENER_CONNECTIONS_MAX];
    size_t connection_count;
    void (*take)(void *context, const struct run_message *message);
    void *context;
};

/* Logs its errors. Call listener_deinit in either case. */
int listener_init(struct listener *listener);

/* Lets go of this process's descriptors, and leaves the folder. */
void listener_deinit(struct listener *listener);

/* Lists what to poll before the next listener_receive, and returns how many. */
size_t listener_watch(const struct listener *listener, struct pollfd watched[LISTENER_WATCHED_MAX]);

/* Takes the messages that have come, each process's in its order. It never waits. Returns true if
 * it stopped early, to let other work in. */
bool listener_receive(struct listener *listener);

/* Waits for a moment if any process that has mapped the mailbox is still alive. */
void listener_wait_for_processes(const struct listener *listener);

/* Refuses further messages, and takes the last ones, and then the mailbox's. False if any did not
 * fit there. */
bool listener_finish(struct listener *listener);
