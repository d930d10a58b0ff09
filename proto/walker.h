/* How symctl and the walker talk. Both are of one release, and nothing of this is stored.
 *
 * The walker reads one of three things, each from its own descriptors:
 *
 *     --live    /proc/PID/mem as standard input, and a snapshot as WALKER_THREADS_FD
 *     --core    a core file as WALKER_THREADS_FD
 *     --dying   /proc/PID/mem as standard input, and the start of the core as WALKER_THREADS_FD
 *
 * WALKER_ADDRESSES, in its environment, is a list in hex. The files that are mapped at those are
 * the descriptors from WALKER_FIRST_FILE_FD on. Any user could read them in a command line.
 *
 * The walker writes a SUBMIT message, and then records of its own. */
#pragma once

#define WALKER_PROGRAM "libexec/symd/symd-walker"
#define WALKER_ADDRESSES "ADDRESSES"

enum {
    WALKER_OUTPUT_FD = 3,
    WALKER_THREADS_FD = 4,
    WALKER_ROOT_FD = 5, /* the folder that was the process's root, or /dev/null */
    WALKER_FIRST_FILE_FD = 6,
    WALKER_FILES_MAX = 1024,
};

/* A path that starts with this lies under WALKER_ROOT_FD. */
#define WALKER_ROOT "/proc/self/fd/5"

/* Each has a u16, the number of a module, and a string. */
enum walker_record_type {
    WALKER_FILE = 1,  /* a path that opens the file with its names */
    WALKER_COPY = 2,  /* a copy of it from memory */
    WALKER_GIVEN = 3, /* a u16: which of the files that the walker was given it is */
    /* With these two the string is empty. Stacks may get further if that file is downloaded. */
    WALKER_WANTS_PROGRAM = 4,
    WALKER_WANTS_DEBUG_FILE = 5,
};

/* With this status, all that the walker has written is why it could do nothing. */
#define WALKER_EXIT_REFUSED 3

/* Each such note says something that the report lacks. */
#define MISSING_NOTE "missing"
