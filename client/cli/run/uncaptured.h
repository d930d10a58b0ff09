/* The programs of a run that may have findings which it cannot capture. */
#pragma once

#include "client/cli/run/listener.h"
#include "lib/base/arena.h"
#include "lib/base/table.h"

/* All zero is empty. */
struct uncaptured {
    size_t count;
    struct table known; /* each program and reason that was dealt with */
    struct arena arena;
};

void uncaptured_deinit(struct uncaptured *uncaptured);

/* Takes a RUN_PART_UNCAPTURED. If it matters, it is counted, logged once, and told to an outer run.
 */
void uncaptured_take(struct uncaptured *uncaptured, const struct run_message *message);
