/* The files of a store's catalogs.
 *
 * Each catalog has a name that no other has. So stores that are unpacked over each other keep all
 * of theirs, to be merged, and no catalog ever meets the write-ahead log of another. */
#pragma once

#include "lib/store/folder.h"

/* Opens the oldest catalog, unless the one in use is still there, and reads its totals. -ENOENT if
 * there is none. A damaged one is set aside, and counts as none. */
int catalog_files_open(struct store *store);

/* These need the writers' lock. */

/* Makes an empty catalog, and opens it. */
int catalog_files_create(struct store *store);

/* Takes what only their catalogs know from the stores that were unpacked here: the reports that are
 * not stored. `remove` is for after the commit. */
int catalog_files_merge(struct store *store);
void catalog_files_remove_merged(const struct store *store);

/* The same from another store, which is only read. Returns how many entries are new, or a logged
 * error. */
int64_t catalog_files_import(struct store *store, const struct store *source);
