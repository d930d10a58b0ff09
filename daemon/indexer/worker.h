/* One build of an index, in a sandboxed child. */
#pragma once

#include "daemon/indexer/request.h"

/* Writes the index to `output_fd`. On failure, returns a negative errno and sets `problem`. */
int worker_run(const struct indexer_request *request, int output_fd,
               struct indexer_problem *problem);
