#include "daemon/indexer/segments.h"

#define CLAIM_ONLY UINT32_MAX
#define UNREAD (UINT32_MAX - 1)

struct source {
    uint32_t unit;
    uint32_t piece; /* a number, or one of the two marks above */
};

/* Ranges in the order in which they win. The owner of each is its inverted number in `sources`. */
struct ranking {
    interval_vector ranges;
    VECTOR(struct source) sources;
};

static void rank_next(struct ranking *ranking, uint64_t start, uint64_t end, size_t unit,
                      size_t piece)
{
    if (start >= end)
        return;
    intervals_add(&ranking->ranges, start, end, ~ranking->sources.count);
    *VECTOR_ADD(ranking->sources) = (struct source){(uint32_t)unit, (uint32_t)piece};
}

static void rank_all(struct ranking *ranking, const unit_vector *units,
                     const interval_vector *unread)
{
    size_t next = 0;
    for (size_t i = 0; i <= units->count; i++) {
        for (; next < unread->count && (unread->items[next].owner <= i || i == units->count);
             next++)
            rank_next(ranking, unread->items[next].start, unread->items[next].end,
                      unread->items[next].owner, UNREAD);
        const struct unit_tables *unit = i < units->count ? units->items[i] : NULL;
        for (size_t j = 0; unit && j < unit->pieces.count; j++)
            rank_next(ranking, unit->pieces.items[j].start, unit->pieces.items[j].function_end, i,
                      j);
    }
    for (size_t i = 0; i < units->count; i++) {
        const struct unit_tables *unit = units->items[i];
        for (size_t j = 0; unit && j < unit->pieces.count; j++)
            rank_next(ranking, unit->pieces.items[j].function_end, unit->pieces.items[j].end, i, j);
    }
    for (size_t i = 0; i < units->count; i++) {
        const struct unit_tables *unit = units->items[i];
        for (size_t j = 0; unit && j < unit->claims.count; j++)
            rank_next(ranking, unit->claims.items[j].start, unit->claims.items[j].end, i,
                      CLAIM_ONLY);
    }
}

/* The two parts of a piece are one segment. So is a function with an unread claim that cuts off its
 * start, as nobody knows yet where it begins. */
static bool continues(const struct segment *last, const struct segment *next)
{
    return last->end == next->start && next->piece &&
           (last->piece == next->piece ||
            (last->is_unread && segment_has_function(next) && next->piece->start < next->start));
}

void segments_resolve(segment_vector *segments, const unit_vector *units,
                      const interval_vector *unread)
{
    struct ranking ranking = {0};
    AUTO_INTERVALS interval_vector flat = {0};
    rank_all(&ranking, units, unread);
    intervals_flatten(&ranking.ranges, &flat);
    intervals_deinit(&ranking.ranges);
    segments->count = 0;
    for (size_t i = 0; i < flat.count && ranking.sources.count; i++) {
        struct source source = ranking.sources.items[~flat.items[i].owner];
        struct segment next = {flat.items[i].start, flat.items[i].end, .unit = source.unit,
                               .is_unread = source.piece == UNREAD};
        if (source.piece < UNREAD)
            next.piece = &units->items[source.unit]->pieces.items[source.piece];
        if (segments->count && continues(&segments->items[segments->count - 1], &next))
            segments->items[segments->count - 1].end = next.end;
        else
            *VECTOR_ADD(*segments) = next;
    }
    free(ranking.sources.items);
}

static int compare_to_segment(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct segment *segment = item;
    return address < segment->start ? -1 : address >= segment->end;
}

const struct segment *segments_find(const segment_vector *segments, uint64_t address)
{
    return segments->count ? bsearch(&address, segments->items, segments->count,
                                     sizeof *segments->items, compare_to_segment)
                           : NULL;
}
