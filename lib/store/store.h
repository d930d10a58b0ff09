/* The store: a folder for each finished report, and the catalog of them.
 *
 * Writers in any number of processes take turns under one lock; readers need none. A writer changes
 * the folders first and the catalog last. The catalog notes the state of the reports' folder that
 * it agrees with, so the next to come sees if a writer has died, or a user has added or removed
 * some. */
#pragma once

#include "lib/store/folder.h"

#define STORE_UNLIMITED UINT64_MAX

/* For a reader: brings `catalog` up to date with the folders. Where its file cannot be written, as
 * on a full disk, one in memory stands in, with only the stored reports. Logs its errors. */
int store_refresh(struct store *store);

/* Starts a writer's turn. A store that has been removed or moved away is made anew, under the same
 * `directory` and `reports`. */
int store_lock(struct store *store);

/* Ends the turn. After an error, or a crash, its items can be published again. */
int store_unlock(struct store *store);

enum store_outcome {
    STORE_KNOWN, /* a report with this id has come before */
    STORE_WRITTEN,
    STORE_COUNTED,
};

/* Writes the item, or only counts it if its bug has `per_bug` stored reports. Returns an outcome or
 * an error: -ENODATA if it is to be written but has no JSON. */
int store_publish(struct store *store, struct store_item *item, uint64_t per_bug);

/* Removes a stored report, in a writer's turn or from a stand-in. False if its folder stays. */
bool store_remove(struct store *store, const struct catalog_entry *entry);
