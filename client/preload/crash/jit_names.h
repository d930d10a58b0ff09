/* Names for the frames of a report that lie in no module. Async-signal-safe. */
#pragma once

#include "client/shim/draft.h"

/* Takes them from the process's perf map, if it has one. */
void jit_names_add(struct symd_report *report);
