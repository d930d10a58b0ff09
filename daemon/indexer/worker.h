/* The indexer program's sandboxed child, which does all parsing. It is started on need, and serves
 * many requests, so that neither a small module nor a further part costs a process. */
#pragma once

#include "daemon/indexer/settings.h"

/* Starts the worker, unless it runs. `worker_build` does that too. */
int worker_start(const struct indexer_settings *settings);

/* Writes an index to `output_fd`. Returns -ERANGE if a part was asked for, and only the whole can
 * answer. On failure, returns another negative errno and sets `problem`. */
int worker_build(const struct indexer_settings *settings, const struct indexer_request *request,
                 int module_fd, int output_fd, struct indexer_problem *problem);

/* Kills the worker, if there is one, and returns its wait status, which is its own if it had exited
 * already. Safe in a signal handler. */
int worker_stop(void);
