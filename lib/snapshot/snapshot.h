/* All that must be taken from a live process while it stands still. It is stopped for no longer.
 *
 * This is done in symctl itself, and parses nothing of the process's: under Yama only an ancestor
 * may trace it, and the walker is none. */
#pragma once

#include "lib/report/report.h"
#include "lib/snapshot/freeze.h"

/* A snapshot is this header, its threads, the text of /proc/PID/maps, and the stacks' bytes. */
struct snapshot_header {
    int pid;
    int live_id; /* a thread through which /proc shows the process, even if its first has ended */
    size_t thread_count, maps_size;
    uint64_t entry; /* where the program started, or 0 */
    bool is_cut;
};

struct snapshot_thread {
    struct frozen_thread frozen;
    uint64_t mutex;
    uint32_t holder;
    uint64_t stack_start, stack_size, stack_offset; /* the last counts from the first stack */
};

struct snapshot {
    int file, memory, root; /* descriptors of the snapshot, and of the process's memory and root */
    int inner_pid;          /* in its own pid namespace */
    uid_t uid;
    uint64_t start_ms;
    bool may_download; /* its taker sets this if the walk can wait for debuginfod */
};

#define AUTO_SNAPSHOT __attribute__((cleanup(snapshot_deinit)))

/* Also puts the program, its arguments, the host and the release in `report`. Logs its errors, with
 * their remedies, but for -ESRCH. The snapshot must be ended in either case. */
int snapshot_take(struct snapshot *snapshot, int pid, struct report *report);
/* The same without the thread `spared`. -ESRCH if there is no other. */
int snapshot_take_others(struct snapshot *snapshot, int pid, int spared, struct report *report);
void snapshot_deinit(struct snapshot *snapshot);

/* A memory_reader for a live process. Its context is the id of a thread, as an int. */
bool snapshot_read_memory(void *id, uint64_t address, void *out, size_t size);
