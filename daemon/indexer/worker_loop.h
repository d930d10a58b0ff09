/* The inside of the worker. */
#pragma once

#include "daemon/indexer/elf/build_request.h"
#include "proto/worker.h"

/* Serves requests until `channel` is closed. */
void worker_loop(const struct build_request *settings, int channel);
