/* Walking the stacks of a target. */
#pragma once

#include "daemon/walker/modules.h"

enum {
    SIGNAL_FRAMES_KEPT = 8
};

/* Those in the first thread's stack, innermost first. */
struct signal_frames {
    uint64_t addresses[SIGNAL_FRAMES_KEPT];
    size_t count;
};

/* Adds each thread with its stack, a placeholder for each mutex that one waits for, and the modules
 * that those lie in. Returns report_check(). */
int stacks_walk(struct modules modules, struct signal_frames *signal_frames, struct report *report);
