/* Time in microseconds. */
#pragma once

#include <stdint.h>
#include <time.h>

#define MICROSECONDS_PER_SECOND 1000000

static inline uint64_t clock_microseconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * MICROSECONDS_PER_SECOND + (uint64_t)now.tv_nsec / 1000;
}

/* For durations. */
static inline uint64_t clock_monotonic(void)
{
    return clock_microseconds(CLOCK_MONOTONIC);
}

/* Since the Unix epoch. */
static inline uint64_t clock_real(void)
{
    return clock_microseconds(CLOCK_REALTIME);
}
