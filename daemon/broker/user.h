/* What the broker keeps for each user who has a server, or is about to have one again.
 *
 * The broker holds both ends of the user's channel, so connections that one server did not take
 * are there for the next. */
#pragma once

#include <ev.h>
#include <sys/queue.h>

#include "lib/base/table.h"

struct broker;

struct users {
    TAILQ_HEAD(, user) all; /* the least recently used first */
    struct table by_uid;
    uint64_t serving; /* those whose server runs, and has not been asked to stop */
    uint64_t last_refusal_logged;
    /* Called when a visit that was promised has found no room for a server. */
    void (*on_missed_visit)(struct broker *broker);
};

/* Takes over the connection. At the limit on servers, the least recently used one makes way. */
void users_serve(struct broker *broker, uid_t uid, int connection);

/* A visit: has the uid's server look at its journal, spool and store. False if there is no room. */
bool users_visit(struct broker *broker, uid_t uid);

void users_reload(struct broker *broker);

/* Stops the servers, and ends the loop when the last has gone. */
void users_close(struct broker *broker);
