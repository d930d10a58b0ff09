/* The files that a process lends to its run, which opens them through /proc while it waits. */
#pragma once

#include "lib/report/report.h"
#include "proto/run.h"

/* The pid by which the run knows the sender of `part`, or 0 if it is in another pid namespace and
 * cannot be found. */
pid_t lent_find_process(const struct run_part *part);

/* Returns how many descriptors `part` lends, at most `capacity`. Each is -1 if it cannot be had, or
 * if this process has few left. */
size_t lent_open(const struct run_part *part, pid_t pid, int *fds, size_t capacity);

/* A process that gave up waiting may have had another file under the same number. This closes the
 * modules' files that nothing shows to be the right ones. */
void lent_check(struct report *report);
