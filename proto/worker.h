/* How the indexer program and its sandboxed worker talk: a struct indexer_request with the
 * descriptors below, and then a struct worker_reply, a packet each. */
#pragma once

#include "proto/indexer.h"

enum {
    WORKER_MODULE_FD,
    WORKER_OUTPUT_FD, /* an empty regular file, for the index */
    WORKER_FD_COUNT,
};

struct worker_reply {
    int error;    /* 0, -ERANGE if only the whole index can answer, or another negative errno */
    int is_spent; /* it has much memory, which only its end gives back */
};

/* The exit statuses of a worker that cannot reply. */
enum {
    WORKER_EXIT_NO_MEMORY = 12,
    WORKER_EXIT_NO_SANDBOX = 99,
};
