/* A build on behalf of the cache: lock, look again, build, publish, evict, reply. */
#pragma once

#include "daemon/indexer/request.h"

/* Sets `reply`, and returns the index's descriptor, or -1 if there is none. */
int publish_index(const struct indexer_request *request, struct indexer_reply *reply);
