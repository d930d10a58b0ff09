/* How symctl and the walker talk. Both are of one release, and nothing of this is stored.
 *
 * The walker's standard input is the process's memory: /proc/PID/mem, or a core file. For a live
 * process it also gets a snapshot. It writes a SUBMIT message, and then records of its own. */
#pragma once

#define WALKER_PROGRAM "libexec/symd/symd-walker"

enum {
    WALKER_OUTPUT_FD = 3,
    WALKER_SNAPSHOT_FD = 4,
    WALKER_FRAMES_MAX = 1024, /* in one thread */
};

enum walker_record_type {
    WALKER_FILE = 1, /* u16 module, string a path that opens its file */
    WALKER_COPY = 2, /* u16 module, string a copy of it from memory */
};

/* With this status, all that the walker has written is why it could do nothing. */
#define WALKER_EXIT_REFUSED 3

/* Each such note says something that the report lacks. */
#define MISSING_NOTE "missing"
