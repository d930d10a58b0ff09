/* What /proc says of a process or a thread. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

#include "lib/base/span.h"

struct task_status {
    char name[16];
    char state; /* a letter, as ps shows it */
    int parent;
    uint64_t start_ms;     /* on CLOCK_BOOTTIME */
    uint64_t child_faults; /* the page faults of the children that it has reaped */
    uint64_t mapped_bytes;
};

/* Opens /proc/ID/NAME. */
int task_open(int id, const char *name, int flags);

/* False if there is no such task. It makes only raw calls, so a thread may be cancelled in it. */
bool task_status_read(int id, struct task_status *status);

/* Reads at most `room` numbers from the line of /proc/ID/status with this key, such as "\nUid:",
 * and returns how many. */
size_t task_status_numbers(struct span status, const char *key, unsigned *numbers, size_t room);

/* The same for the thread's id in its own pid namespace, which is the last of several. */
size_t task_status_inner_id(struct span status, int *id);

/* Whether it has reserved terabytes of addresses, as ASan, LSan, MSan and TSan do. Anyone may read
 * that, also of a process that is not dumpable. */
static inline bool task_has_shadow_memory(const struct task_status *status)
{
    return status->mapped_bytes >= UINT64_C(4) << 40;
}

/* The id of the next process in /proc, or of the next thread in a folder of those. 0 at the end,
 * and if `folder` is NULL. */
int task_next_id(DIR *folder);

/* Once the first thread has ended, its folder in /proc shows no memory. This gives a thread that
 * has not, or 0. */
int task_find_live_thread(int pid);

/* A process whose first thread has ended looks like a zombie. */
static inline bool task_is_alive(int pid, const struct task_status *status)
{
    return status->state != 'Z' || task_find_live_thread(pid);
}

/* "running", "sleeping" and so on. */
const char *task_state_name(char state);
