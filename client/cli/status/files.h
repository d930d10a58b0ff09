/* What `symctl status` learns from the store's and the cache's own files. */
#pragma once

#include "lib/base/json.h"
#include "lib/base/paths.h"

/* Adds "programs" and "debuginfod", and "store" and "cache" unless a daemon has told of them. */
void status_add_files(json_t *status, const struct paths *paths);
