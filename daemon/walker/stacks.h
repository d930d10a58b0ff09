/* Walking the stacks of a target with libdwfl. */
#pragma once

#include "daemon/walker/modules.h"

/* Adds each thread with its stack, a placeholder for each mutex that one waits for, and the modules
 * that those lie in. Returns report_check(). */
int stacks_walk(struct target *target, struct modules modules, struct report *report);
