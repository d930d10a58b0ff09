/* The files of a store's catalogs.
 *
 * Each catalog has a name that no other has. So stores that are unpacked over each other keep all
 * of theirs, to be merged, and no catalog ever meets the write-ahead log of another. A catalog of
 * version 2 or 3 is migrated by the same merge. */
#pragma once

#include "lib/store/folder.h"

/* Opens the oldest catalog, unless the one in use is still there, and reads its totals. -ENOENT if
 * there is none. A damaged one is set aside, and counts as none. */
int catalog_files_open(struct store *store);

/* For a catalog that stands in: takes in those of older versions, and leaves their files. False if
 * one cannot be read. */
bool catalog_files_read_older(struct store *store);

/* These need the writers' lock. */

/* Makes an empty catalog, and opens it. */
int catalog_files_create(struct store *store);

/* Takes what only their catalogs know from the stores that were unpacked here: the reports that are
 * not stored. It adds their names to `merged`, for the second call, which is for after the commit.
 */
int catalog_files_merge(struct store *store, struct buffer *merged);
void catalog_files_remove_merged(const struct store *store, const struct buffer *merged);

/* The same from another store, which is only read, also in a turn that bypasses the lock. Returns
 * how many entries are known to be new, or an error, which is logged if it is the source's. */
int64_t catalog_files_import(struct store *store, const struct store *source);
