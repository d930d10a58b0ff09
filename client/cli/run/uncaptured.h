/* The programs of a run that may have findings which it cannot hear. */
#pragma once

#include "client/cli/run/listener.h"
#include "lib/base/arena.h"
#include "lib/base/table.h"

/* All zero is empty. */
struct unheard {
    size_t count;
    struct table known; /* each program and reason that was dealt with */
    struct arena arena;
};

void unheard_deinit(struct unheard *unheard);

/* Takes a RUN_PART_UNHEARD. If it matters, it is counted, logged once, and told to an outer run. */
void unheard_take(struct unheard *unheard, const struct run_message *message);
