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

/* A process that the kernel holds while it dumps its core. */
struct dying_process {
    int head;   /* a regular file with the core up to the end of its notes */
    int memory; /* /proc/PID/mem */
    int root;   /* /proc/PID/root */
    const struct mapped_file *files;
    size_t file_count; /* at most WALKER_FILES_MAX */
};

/* As walk_core. Afterwards the report has descriptors of all the files that it needs. */
int walk_dying(const struct dying_process *process, struct report *report);

/* Names the frames that lie in no module, if the owner's perf map has them. */
void walk_name_jit_frames(struct report *report, const struct perf_owner *owner);
