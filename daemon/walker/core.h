/* Reading a core file, the kernel's or gcore's. Of its memory, nothing is read until it is needed.
 */
#pragma once

#include "daemon/walker/target.h"

/* Fills a target that has only its descriptors, and describes the process in `report`. That gets an
 * id which is the same for every copy of the core. Damage that leaves some threads is noted in the
 * report, and any other fails it. Returns report_check(). */
int core_read(struct target *target, struct report *report);
