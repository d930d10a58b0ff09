/* A seat is what the broker keeps for a uid that has a server, or is about to have one again.
 *
 * The broker holds both ends of the seat's channel, so connections that one server did not take
 * are there for the next. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "lib/base/table.h"

struct broker;

struct seats {
    TAILQ_HEAD(, seat) all; /* the least recently used first */
    struct table by_uid;
    uint64_t serving; /* those whose server runs, and has not been asked to stop */
};

/* Takes over the connection. At the limit on servers, the least recently used one makes way. */
void seats_serve(struct broker *broker, uid_t uid, int connection);

/* Has a server of the uid's look at its journal, spool and store. False if there is no room now. */
bool seats_visit(struct broker *broker, uid_t uid);

void seats_reload(struct broker *broker);

/* Stops the servers, and ends the loop when the last has gone. */
void seats_close(struct broker *broker);
