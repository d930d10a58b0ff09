/* One request of the cache: finding or building an index, and putting it in the folder. */
#pragma once

#include "daemon/indexer/settings.h"

/* Returns the descriptor that goes with `reply`, or -1. */
int publish_index(const struct indexer_settings *settings, const struct indexer_request *request,
                  int module_fd, struct indexer_reply *reply);
