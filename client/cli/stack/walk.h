/* From a snapshot or a core to a raw report, by way of the walker. These log their errors. */
#pragma once

#include "client/cli/stack/walker.h"
#include "lib/snapshot/perf_map.h"
#include "lib/snapshot/snapshot.h"

/* `report` is as snapshot_take left it. With `hung_seconds` it is of a hang, and otherwise that is
 * 0. */
int walk_snapshot(const struct snapshot *snapshot, uint64_t hung_seconds, struct report *report);

struct core_options {
    bool trusts_files;   /* a module that the core has no build-id for is the file at its path */
    const char *sysroot; /* or NULL */
};

/* The path "-" is standard input. The report's id is the same whenever this crash is read. */
int walk_core(const char *path, struct core_options options, struct report *report);

/* The same for any job on the notes of a core, whose process was `owner`'s. */
int walk_notes(const struct walker_job *job, uid_t owner, struct report *report);

/* Names the frames that lie in no module, if the owner's perf map has them. */
void walk_name_jit_frames(struct report *report, const struct perf_owner *owner);
