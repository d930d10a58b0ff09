/* The inside of the worker. */
#pragma once

#include "daemon/indexer/elf/build_request.h"
#include "proto/indexer.h"

/* The descriptors that come with each struct indexer_request. */
enum {
    WORKER_MODULE_FD,
    WORKER_OUTPUT_FD,
    WORKER_FD_COUNT,
};

struct worker_reply {
    int error;    /* as from build_part */
    int is_spent; /* it has much memory, which only its end gives back */
};

/* Serves requests until `channel` is closed. */
void worker_loop(const struct build_request *settings, int channel);
