/* Putting better copies in the place of stored reports, a batch at a time.
 *
 * The copies are written into a folder "replacing-NAME" of the store, and synced. Only then does
 * one rename exchange each with the stored folder, so a reader or a power cut finds the old report
 * or the new one, and never neither. Once the exchange is on the disk, the old copies are removed.
 * They are never used again, since a reader such as tar may still be inside one. */
#pragma once

#include <pthread.h>

#include "lib/store/store.h"
#include "lib/store/sync.h"

enum {
    REPLACEMENTS_NAME_SIZE = 48
};

struct replacements {
    struct store *store;
    int folder, reports; /* the batch's, or -1 before its first copy. The first is locked */
    char name[REPLACEMENTS_NAME_SIZE];
    struct replacement *items;
    size_t count;
    uint64_t started; /* when its folder was made */
    struct sync_group unsynced;
    struct arena arena;
    uint64_t replaced;
    uint64_t overtaken; /* another process had replaced or removed them first */
    struct {
        pthread_t thread;
        bool is_running;
        int folder;
        char name[REPLACEMENTS_NAME_SIZE];
    } removal; /* of the last batch's old copies */
};

/* Also removes the batches of processes that were killed. */
void replacements_init(struct replacements *batch, struct store *store);

/* Adds a copy of the item, for the stored report whose store_measure was `old_size` before it was
 * read. It may carry out the batch. */
int replacements_add(struct replacements *batch, struct store_item *item, uint64_t old_size);

/* Carries out the batch, waits for the disk, and leaves it empty even after an error. -EBUSY if a
 * suspended process has the store's lock, and -EINVAL if the file system cannot exchange folders.
 */
int replacements_finish(struct replacements *batch);
