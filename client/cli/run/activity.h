/* What /proc shows of a process at one moment: how far it has come, and what it waits for. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum activity_wait {
    WAITS_FOR_CHILD = 1 << 0, /* or for a signal; also a thread that cannot be looked at */
    WAITS_FOR_DATA = 1 << 1,
    WAITS_FOR_STDIN = 1 << 2, /* with the one before */
    WAITS_FOR_TIME = 1 << 3,
    WAITS_FOR_MUTEX = 1 << 4,
    WAITS_NOT = 1 << 5, /* it is running */
};

struct activity {
    /* It changes when the process reads or writes, or wakes from a wait for data that has no
     * timeout. The second covers sockets and splice, whose bytes the kernel does not count. */
    uint64_t progress;
    unsigned waits, main_waits; /* of all its threads, and of the first */
    /* Inodes, or 0: of a pipe that a thread is reading, and of its stdout and stderr. */
    uint64_t read_pipe, output_pipes[2];
};

struct activity activity_read(int pid);
