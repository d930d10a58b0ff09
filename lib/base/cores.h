#pragma once

#include <sched.h>

/* How many cores this process may use, up to `most`. */
static inline unsigned cores_count(int most)
{
    cpu_set_t cores;
    /* The call fails if there are more than the set holds. */
    int count = sched_getaffinity(0, sizeof cores, &cores) < 0 ? most : CPU_COUNT(&cores);
    return (unsigned)(count < most ? count : most);
}
