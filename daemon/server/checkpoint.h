/* Gets stored reports onto the disk, and only then ends their entries in the journal.
 *
 * That is done at the next pause. Until then they are left to gather for as long as the kernel
 * would leave them: the journal has them on the disk already, and this sync would slow those that
 * follow. */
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
    unsigned ticks_waited;
    bool has_grown; /* since the last tick */
};

void checkpoint_init(struct server *server);
/* Waits for all that has been added. */
void checkpoint_deinit(struct server *server);

/* Takes over the ticket of a task that has been published. */
void checkpoint_add(struct server *server, const struct task *task);
