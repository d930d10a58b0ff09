/* How a crashing process has its other threads read from outside.
 *
 * It runs `symctl --add-threads`, whose standard input is a file with this structure and then the
 * SUBMIT message so far. symctl stops the threads, has the walker unwind them, names the frames of
 * compiled code, and replaces all of the file with the longer message. */
#pragma once

#include "lib/raw/thread_state.h"

#define CRASHED_PROGRAM "bin/symctl"
#define CRASHED_OPTION "--add-threads"

/* Its value says why the other threads are missing. */
#define THREADS_NOTE "threads"

struct crashed {
    int pid, thread;
    struct thread_state state; /* of that thread, at the signal */
};
