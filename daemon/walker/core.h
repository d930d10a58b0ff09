/* Reading a core file, the kernel's or gcore's. Of its memory, nothing is read until it is needed.
 */
#pragma once

#include "daemon/walker/target.h"
#include "lib/raw/signal_words.h"

/* Fills a target that has only its descriptor, and describes the process in `report`. The number of
 * `signal` stays 0 unless the process died of it. Damage that leaves some threads is noted in the
 * report, and any other fails it. Returns report_check(). */
int core_read(struct target *target, struct fatal_signal *signal, struct report *report);
