/* Ranges of addresses: sorting them, and settling which one counts where they overlap. */
#pragma once

#include "daemon/indexer/elf/memory.h"

struct interval {
    uint64_t start, end;
    uint32_t owner; /* the number of what lies there */
};

typedef VECTOR(struct interval) interval_vector;

#define EVERY_ADDRESS ((struct interval){0, UINT64_MAX, 0})
#define AUTO_INTERVALS __attribute__((cleanup(intervals_deinit)))

static inline void intervals_deinit(interval_vector *intervals)
{
    free(intervals->items);
    *intervals = (interval_vector){0};
}

static inline void intervals_add(interval_vector *intervals, uint64_t start, uint64_t end,
                                 size_t owner)
{
    *VECTOR_ADD(*intervals) = (struct interval){start, end, (uint32_t)owner};
}

static inline void intervals_append(interval_vector *intervals, const interval_vector *more)
{
    for (size_t i = 0; i < more->count; i++)
        *VECTOR_ADD(*intervals) = more->items[i];
}

/* Sorts by start. Equal ones keep their order. */
void intervals_sort(interval_vector *intervals);

/* Sorts `intervals`, and sets `flat` to disjoint ones in which the highest owner has won. */
void intervals_flatten(interval_vector *intervals, interval_vector *flat);

/* Replaces `intervals` with sorted, disjoint ones that hold their addresses, but for those of
 * `excluded`, which may be NULL. Owners are lost. */
void intervals_unite(interval_vector *intervals, const interval_vector *excluded);

/* How many of the sorted intervals start before `address`. */
static inline size_t intervals_count_before(const interval_vector *sorted, uint64_t address)
{
    size_t low = 0, count = sorted->count;
    if (!count)
        return 0;
    for (size_t half; (half = count / 2); count -= half)
        low += sorted->items[low + half].start < address ? half : 0;
    return low + (sorted->items[low].start < address);
}

/* The same, but quick if the answer is at or just after `*hint`, which is set to it. */
size_t intervals_count_from(const interval_vector *sorted, uint64_t address, size_t *hint);

enum {
    GUIDE_BUCKETS = 2048
};

/* Spares the binary search when a great many addresses are placed among the same sorted intervals.
 */
struct interval_guide {
    const interval_vector *sorted;
    unsigned shift;                     /* from an address to its bucket */
    uint32_t before[GUIDE_BUCKETS + 1]; /* how many intervals start before each bucket */
};

void interval_guide_init(struct interval_guide *guide, const interval_vector *sorted);

/* How many of the intervals start at or before `address`. */
static inline size_t interval_guide_count_up_to(const struct interval_guide *guide,
                                                uint64_t address)
{
    uint64_t bucket = address >> guide->shift;
    bucket = bucket < GUIDE_BUCKETS ? bucket : GUIDE_BUCKETS - 1;
    size_t first = guide->before[bucket];
    interval_vector in_bucket = {.count = guide->before[bucket + 1] - first};
    if (!in_bucket.count)
        return first;
    in_bucket.items = guide->sorted->items + first;
    return first + intervals_count_before(&in_bucket, address + 1);
}

/* The one of the sorted, disjoint intervals that holds `address`, or NULL. */
const struct interval *intervals_find(const interval_vector *flat, uint64_t address);
const struct interval *intervals_find_from(const interval_vector *flat, uint64_t address,
                                           size_t *hint);

/* Whether any of the sorted, disjoint intervals has an address from `start` to before `end`. */
static inline bool intervals_touch(const interval_vector *flat, uint64_t start, uint64_t end)
{
    size_t count = intervals_count_before(flat, end);
    return count && flat->items[count - 1].end > start;
}
