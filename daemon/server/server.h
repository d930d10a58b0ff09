/* The server: one event loop for one uid. pipeline.c has the way of a report.
 *
 * Calls and includes go down this list, and what must go up is a callback that server_init sets:
 * server; waiter; recovery; pipeline and lookup; checkpoint; finisher, publisher and flusher;
 * indexing and connection; state. */
#pragma once

#include "daemon/server/state.h"

/* Opens the cache, the journal and the store, and takes in what earlier servers and clients left.
 * `paths` and `configuration`, which SIGHUP reads again, must outlive the server. Logs its errors.
 * Call server_deinit in either case. A process has one server. */
int server_init(struct server *server, const struct paths *paths,
                const struct configuration *configuration, const struct settings *settings);
void server_deinit(struct server *server);

/* Takes connections from `fd`, which the server then owns. See listener.h for `next`. */
void server_listen(struct server *server, int fd, int (*next)(int fd));

/* Stops after `idle_time` with nothing to do, or after a moment if no client has ever come. */
void server_stop_when_idle(struct server *server);

/* Runs until SIGTERM, SIGINT or server_stop. */
void server_run(struct server *server);

/* Takes no more connections, and ends the loop once the pending reports are stored or cannot be.
 * Reports that are still waiting for an index after `grace_seconds`, unless that is 0, are left in
 * the journal. */
void server_stop(struct server *server, double grace_seconds);
