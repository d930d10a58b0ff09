/* From a snapshot or a core to a raw report, by way of the walker. These log their errors. */
#pragma once

#include "lib/snapshot/perf_map.h"
#include "lib/snapshot/snapshot.h"

/* `report` is as snapshot_take left it. With `hung_seconds` it is of a hang, and otherwise that is
 * 0. */
int walk_snapshot(const struct snapshot *snapshot, uint64_t hung_seconds, struct report *report);

/* With `trusts_files`, a module that the core has no build-id for is the file at its path. */
int walk_core(const char *path, bool trusts_files, struct report *report);

/* Names the frames that lie in no module, if the owner's perf map has them. */
void walk_name_jit_frames(struct report *report, const struct perf_owner *owner);
