#include "daemon/indexer/settle.h"

#include <unistd.h>

#include "lib/base/clock.h"

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

enum {
    COARSEST_TICK_SECONDS = 2,
    TICK_POLL_MICROSECONDS = 500,
};

uint64_t settle_clock(void)
{
    return clock_microseconds(CLOCK_REALTIME_COARSE) * 1000;
}

/* Whether a write at `time` could have left the file with the stamp that it has. A stamp far in the
 * future comes from another machine's clock, and no wait would help. */
static bool is_in_tick(const struct file_stamp *stamp, uint64_t time)
{
    uint64_t coarsest = COARSEST_TICK_SECONDS * NANOSECONDS_PER_SECOND;
    uint64_t tick = stamp->changed_ns % NANOSECONDS_PER_SECOND ? 1 : coarsest;
    return time < stamp->changed_ns + tick && stamp->changed_ns < settle_clock() + coarsest;
}

void settle_wait(const struct file_stamp *stamp)
{
    while (is_in_tick(stamp, settle_clock()))
        usleep(TICK_POLL_MICROSECONDS);
}

bool settle_side_files(struct index *index, uint64_t build_start)
{
    struct index_search search;
    bool settled = true;
    for (size_t i = 0; index_get_search(index, i, &search) > 0; i++) {
        settled &= !is_in_tick(&search.stamp, build_start);
        settle_wait(&search.stamp);
    }
    return settled;
}
