/* The listening socket. */
#pragma once

#include <ev.h>

struct server;

struct listener {
    int fd;
    ev_io readable;
    ev_timer pause;
};

/* Accepts on `fd`, which the server then owns. */
void listener_start(struct server *server, int fd);
void listener_stop(struct server *server);
