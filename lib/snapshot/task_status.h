/* What /proc says of a process or a thread. Async-signal-safe, with raw system calls. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct task_status {
    char name[16];
    char state; /* a letter, as ps shows it */
    int parent;
    uint64_t start_ms; /* on CLOCK_BOOTTIME */
};

/* Opens /proc/ID/NAME. */
int task_open(int id, const char *name, int flags);

/* False if there is no such task. */
bool task_status_read(int id, struct task_status *status);

/* "running", "sleeping" and so on. */
const char *task_state_name(char state);
