/* The store: a folder for each finished report, and the catalog of them.
 *
 * Writers in any number of processes take turns under one lock; readers need none. A writer changes
 * the folders first and the catalog last. The catalog notes the state of the reports' folder that
 * it agrees with, so the next to come sees if a writer has died, or a user has added or removed
 * some.
 *
 * Whoever has the lock may be suspended for days. A writer that has waited for it in vain bypasses
 * it: it changes only the folders, which needs no lock, and a later turn brings the catalog up to
 * date. Until then, readers do that in memory.
 *
 * Nothing here waits for the disk. sync.h does that. */
#pragma once

#include "lib/store/reading.h"

#define STORE_UNLIMITED UINT64_MAX

/* For a reader: brings `catalog` up to date with the folders. Where its file cannot be written, as
 * on a full disk, one in memory stands in. Logs its errors. */
int store_refresh(struct store *store);

/* For a reader after an error: if that was damage in the catalog, makes a new one. Returns whether
 * it has, so that the reading can be done again. */
bool store_heal(struct store *store);

/* Calls `work` in a writer's turn, and once more in another if the catalog proves damaged. Returns
 * its error, or that of the turn. After either, or a crash, the items can be published again.
 *
 * A store that has been removed or moved away is made anew, under the same `directory` and
 * `reports`. */
int store_write(struct store *store, int (*work)(struct store *store, void *context),
                void *context);

/* For a turn that is about to change folders in a way that their number does not show. If it is
 * cut short, the next turn takes stock of them. */
int store_announce_changes(struct store *store);

/* Gives a turn that bypasses the lock a catalog in memory, so that it can choose what to remove. */
int store_stand_in(struct store *store);

enum store_outcome {
    STORE_KNOWN, /* a report with this id has come before */
    STORE_WRITTEN,
    STORE_COUNTED,
};

/* Writes the item, or only counts it if its bug has `per_bug` stored reports. Returns an outcome or
 * an error: -ENODATA if it is to be written but has no JSON. It takes the place of a damaged copy.
 */
int store_publish(struct store *store, struct store_item *item, uint64_t per_bug);

/* Removes a stored report, in a writer's turn or from a stand-in. False if its folder stays. */
bool store_remove(struct store *store, const struct catalog_entry *entry);
