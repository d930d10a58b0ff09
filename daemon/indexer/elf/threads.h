/* Running one function on several threads at once. */
#pragma once

#include <stddef.h>

enum {
    THREADS_USED_MAX = 16
};

/* Calls `work` on `count` threads, or THREADS_USED_MAX, and returns when all have ended. Number 0
 * is the caller's own. The others may fail to start, so they must share their work as they go. */
void threads_run(size_t count, void (*work)(void *context, size_t number), void *context);
