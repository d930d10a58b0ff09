/* Getting what has been written onto the disk, a group at a time. A file system that cannot sync
 * counts as having done so. */
#pragma once

#include "lib/base/buffer.h"

/* Waits for a file's bytes, or for the names in a folder. */
int sync_descriptor(int fd);

/* The same by path. One that is gone needs nothing. The file must not be one on which this process
 * has a POSIX lock, since closing it would end that. */
int sync_path(int directory, const char *path);

/* Waits for a folder and for those above it, any of which may have just been made. */
int sync_folder_and_parents(int folder);

/* Calls `step` for each of the paths, which end with NULs, in so many threads that their waits for
 * the disk overlap. Returns one of the errors, or 0. */
int sync_in_threads(int directory, const struct buffer *paths,
                    int (*step)(int directory, const char *path));

/* Reports that have been published, and may not be on the disk yet. All zero is an empty group. */
struct sync_group {
    struct buffer paths; /* each with its NUL; they are left out of a very large group */
    size_t count;
};

void sync_group_add(struct sync_group *group, const char *id);

/* Waits for the group's reports, and for all that has been committed to the catalogs, in the store
 * whose folder is `directory`. Any thread may call it. The group is left empty. */
int sync_group_finish(struct sync_group *group, int directory);
