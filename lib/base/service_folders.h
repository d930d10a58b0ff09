/* The service's folders. Only root can add to those of state and cache; anyone can to the spool. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "lib/base/arena.h"

/* Makes the shared folders that are missing. Logs its errors. */
int service_folders_make_shared(void);

/* Makes a uid's own folders, unless it is new and `users_max` uids have some. Logs its errors. */
int service_folders_make_for(uid_t uid, uint64_t users_max);

/* Lists the uids that have folders, in rising order, in the arena. */
int service_folders_list(struct arena *arena, uid_t **uids, size_t *count);
