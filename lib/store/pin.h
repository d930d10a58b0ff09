/* A run pins its reports until it has read them, so that retention cannot outrun it.
 *
 * A pin is a lock on a range of the store's folder. It takes no room on the disk, all servers of
 * the store see it, and it ends with its holder. */
#pragma once

#include "lib/store/store.h"

/* Pins the reports of the run, and of the runs around it, that come after this sequence number.
 * An earlier pin through the same store is lifted. */
void pin_reports(const struct store *store, const char *run, uint64_t after);

bool pin_exists(const struct store *store);
bool pin_holds(const struct store *store, const struct catalog_entry *entry);
