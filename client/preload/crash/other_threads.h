/* Has the other threads of a crashed process read: see lib/raw/crashed.h. Async-signal-safe. */
#pragma once

#include "client/shim/draft.h"
#include "lib/raw/crashed.h"

/* Whether the process has more than one thread. */
bool threads_are_several(void);

/* Call it in the child of isolate_run. Returns whether the report has them now. */
bool threads_add_others(struct symd_report *report, const struct crashed *crashed);
