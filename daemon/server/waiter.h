/* WAIT requests: the reply comes once the selected reports have been stored. */
#pragma once

#include "daemon/server/connection.h"
#include "daemon/server/task.h"

struct waiters {
    LIST_HEAD(, waiter) all;
};

void waiter_start(struct server *server, const struct request *request);

/* The server's `on_progress`. */
void waiters_update(struct server *server, const struct task *task);
