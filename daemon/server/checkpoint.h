/* Gets stored reports onto the disk, and only then ends their entries in the journal.
 *
 * That is done a moment after they are stored. A flood is left to gather for as long as the kernel
 * would leave it, since the journal already has it on the disk in a small part of the room. */
#pragma once

#include "daemon/server/errand.h"
#include "daemon/server/task.h"
#include "lib/store/sync.h"

struct checkpoint_group {
    struct buffer tickets;
    uint64_t bytes; /* of their entries */
    struct sync_group reports;
};

struct checkpoint {
    struct errand errand;
    struct checkpoint_group gathering, syncing;
    ev_timer tick;
    bool has_begun; /* ever */
    unsigned ticks_waited;
    size_t reports_at_last_tick;
};

void checkpoint_init(struct server *server);
/* Waits for all that has been added. */
void checkpoint_deinit(struct server *server);

/* Takes over the ticket of a task that has been published. */
void checkpoint_add(struct server *server, const struct task *task);
