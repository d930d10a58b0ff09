/* Stops the threads of a process, and takes their registers. Async-signal-safe, with raw system
 * calls.
 *
 * The calling thread becomes their tracer, and lets them go by ending, in whatever way. No signal
 * is sent and no stop is waited for, so the kernel then leaves each thread as it was found: a
 * pending signal is still delivered, and a process that was stopped before stays so. */
#pragma once

#include "lib/snapshot/stopped_thread.h"
#include "lib/snapshot/task_status.h"

enum {
    FREEZE_THREADS_MAX = 32768
};

struct frozen_thread {
    int id;
    struct task_status status; /* from just before it was stopped */
    bool is_traced;
    bool has_state; /* false if it has ended, or sleeps where the kernel cannot stop it */
    struct thread_state state;
};

struct freeze {
    size_t count;
    bool is_cut; /* the process has more threads */
    struct frozen_thread threads[FREEZE_THREADS_MAX];
};

/* `freeze` starts as all zero. The thread `spared` is left out, unless that is 0. Returns 0, or a
 * negative errno if a thread cannot be traced: -ENOEXEC if it is of another architecture. */
int freeze_process(struct freeze *freeze, int pid, int spared);
