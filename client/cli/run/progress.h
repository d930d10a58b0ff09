/* Tells from repeated looks at the processes of a run which of them hang. docs/crash-handler.md
 * has the rules. Nothing here looks at the system. */
#pragma once

#include "client/cli/run/activity.h"
#include "lib/base/arena.h"
#include "lib/snapshot/task_status.h"

struct process {
    int pid;
    struct task_status status;
    struct activity activity;
    bool is_due; /* it hangs, and no earlier look has said so */
    /* The rest is private. These are carried from look to look. */
    uint64_t idle_ms, running_ms; /* since its last progress */
    bool was_due;
    /* These describe its children and their descendants. */
    uint64_t children; /* the sum of their pids */
    bool has_busy_descendant, has_child_off_stdin;
    bool is_fed; /* it reads a pipe that is the output of another process of the run */
};

/* All zero is the look before the first. */
struct look {
    struct process *processes; /* in the order of their pids */
    size_t count;
    uint64_t idle_ms; /* since any of them made progress */
    struct arena arena;
};

/* NULL if there is none. */
struct process *look_find(const struct look *look, int pid);

/* Sets `is_due` in a new look, which has the first three fields of each process, and the rest zero.
 * A process that is new comes with its age as `idle_ms`. */
void progress_judge(struct look *look, const struct look *last, uint64_t elapsed_ms,
                    uint64_t limit_ms);
