/* What /proc says of a process or a thread. Async-signal-safe, with raw system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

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

/* False if there is no such task. */
bool task_status_read(int id, struct task_status *status);

/* Whether it has reserved terabytes of addresses, as ASan, LSan, MSan and TSan do. Anyone may read
 * that, also of a process that is not dumpable. */
static inline bool task_has_shadow_memory(const struct task_status *status)
{
    return status->mapped_bytes >= UINT64_C(4) << 40;
}

/* A process whose first thread has ended looks like a zombie. */
bool task_is_alive(int pid, const struct task_status *status);

/* "running", "sleeping" and so on. */
const char *task_state_name(char state);
