#include "daemon/indexer/elf/intervals.h"

#include "lib/base/cleanup.h"

enum {
    INSERTION_SORT_MAX = 48,
    HINT_STEPS_MAX = 8,
    DIGIT_BITS = 8,
    DIGIT_COUNT = 1 << DIGIT_BITS,
};

static void insertion_sort(struct interval *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct interval moved = items[i];
        size_t at = i;
        for (; at && items[at - 1].start > moved.start; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

static void sort_by_digit(const struct interval *from, struct interval *to, size_t count,
                          unsigned shift)
{
    uint32_t positions[DIGIT_COUNT] = {0};
    for (size_t i = 0; i < count; i++)
        positions[(from[i].start >> shift) % DIGIT_COUNT]++;
    for (uint32_t digit = 0, total = 0; digit < DIGIT_COUNT; digit++) {
        total += positions[digit];
        positions[digit] = total - positions[digit];
    }
    for (size_t i = 0; i < count; i++)
        to[positions[(from[i].start >> shift) % DIGIT_COUNT]++] = from[i];
}

/* A radix sort: addresses differ in few bytes, and qsort would take a fifth of the indexing. */
void intervals_sort(interval_vector *intervals)
{
    struct interval *from = intervals->items;
    size_t count = intervals->count;
    if (count <= INSERTION_SORT_MAX) {
        insertion_sort(from, count);
        return;
    }
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= from[i].start ^ from[0].start;
        sorted &= from[i - 1].start <= from[i].start;
    }
    if (sorted)
        return;
    AUTO_FREE struct interval *spare = memory_check(reallocarray(NULL, count, sizeof *spare));
    struct interval *to = spare;
    for (unsigned shift = 0; shift < 64; shift += DIGIT_BITS) {
        if ((differing >> shift) % DIGIT_COUNT == 0)
            continue;
        sort_by_digit(from, to, count, shift);
        struct interval *emptied = from;
        from = to;
        to = emptied;
    }
    if (from == spare)
        memcpy(intervals->items, spare, count * sizeof *spare);
}

static void heap_add(interval_vector *heap, struct interval added)
{
    VECTOR_RESERVE(*heap, 1);
    size_t at = heap->count++;
    for (; at && heap->items[(at - 1) / 2].owner < added.owner; at = (at - 1) / 2)
        heap->items[at] = heap->items[(at - 1) / 2];
    heap->items[at] = added;
}

static void heap_remove_top(interval_vector *heap)
{
    struct interval *items = heap->items, last = items[--heap->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < heap->count; at = child) {
        child += child + 1 < heap->count && items[child + 1].owner > items[child].owner;
        if (items[child].owner <= last.owner)
            break;
        items[at] = items[child];
    }
    items[at] = last;
}

static void extend(interval_vector *flat, uint64_t start, uint64_t end, uint32_t owner)
{
    struct interval *last = flat->count ? &flat->items[flat->count - 1] : NULL;
    if (last && last->end == start && last->owner == owner)
        last->end = end;
    else
        intervals_add(flat, start, end, owner);
}

void intervals_flatten(interval_vector *intervals, interval_vector *flat)
{
    intervals_sort(intervals);
    flat->count = 0;
    interval_vector open = {0};
    uint64_t at = 0;
    for (size_t i = 0; i <= intervals->count; i++) {
        uint64_t next = i < intervals->count ? intervals->items[i].start : UINT64_MAX;
        while (open.count && at < next) {
            struct interval top = open.items[0];
            if (top.end > at) {
                uint64_t end = top.end < next ? top.end : next;
                extend(flat, at, end, top.owner);
                at = end;
            }
            if (top.end <= at)
                heap_remove_top(&open);
        }
        at = next;
        if (i == intervals->count)
            break;
        /* Most overlap nothing. */
        struct interval added = intervals->items[i];
        if (open.count || (i + 1 < intervals->count && intervals->items[i + 1].start < added.end))
            heap_add(&open, added);
        else if (added.start < added.end)
            extend(flat, added.start, added.end, added.owner);
    }
    free(open.items);
}

void intervals_unite(interval_vector *intervals, const interval_vector *excluded)
{
    for (size_t i = 0; i < intervals->count; i++)
        intervals->items[i].owner = 0;
    for (size_t i = 0; excluded && i < excluded->count; i++)
        intervals_add(intervals, excluded->items[i].start, excluded->items[i].end, 1);
    AUTO_INTERVALS interval_vector flat = {0};
    intervals_flatten(intervals, &flat);
    intervals->count = 0;
    for (size_t i = 0; i < flat.count; i++)
        if (!flat.items[i].owner)
            *VECTOR_ADD(*intervals) = flat.items[i];
}

size_t intervals_count_from(const interval_vector *sorted, uint64_t address, size_t *hint)
{
    size_t at = *hint;
    if (!at || sorted->items[at - 1].start < address)
        for (size_t end = at + HINT_STEPS_MAX; at < end; at++)
            if (at == sorted->count || sorted->items[at].start >= address)
                return *hint = at;
    return *hint = intervals_count_before(sorted, address);
}

void interval_guide_init(struct interval_guide *guide, const interval_vector *sorted)
{
    guide->sorted = sorted;
    guide->shift = 0;
    /* The last bucket is left empty, for all higher addresses. */
    while (sorted->count &&
           sorted->items[sorted->count - 1].start >> guide->shift >= GUIDE_BUCKETS - 1)
        guide->shift++;
    for (uint32_t bucket = 0, count = 0; bucket <= GUIDE_BUCKETS; bucket++) {
        while (count < sorted->count && sorted->items[count].start >> guide->shift < bucket)
            count++;
        guide->before[bucket] = count;
    }
}

static const struct interval *holder(const interval_vector *flat, size_t count, uint64_t address)
{
    return count && address < flat->items[count - 1].end ? &flat->items[count - 1] : NULL;
}

const struct interval *intervals_find(const interval_vector *flat, uint64_t address)
{
    return holder(flat, intervals_count_before(flat, address + 1), address);
}

const struct interval *intervals_find_from(const interval_vector *flat, uint64_t address,
                                           size_t *hint)
{
    return holder(flat, intervals_count_from(flat, address + 1, hint), address);
}
