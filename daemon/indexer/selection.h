/* Finding and decoding the units that some addresses need, and no others. */
#pragma once

#include "daemon/indexer/module.h"
#include "daemon/indexer/segments.h"
#include "daemon/indexer/workers.h"

enum unit_state {
    UNIT_UNREAD,
    UNIT_WANTED,
    UNIT_READ,
};

struct selection {
    interval_vector variables;   /* all variables that start in these were read; sorted, disjoint */
    _Atomic uint64_t bytes_read; /* of .debug_info */

    struct module *module;
    struct workers *workers;
    const uint64_t *addresses;
    size_t address_count;
    segment_vector *segments;
    bool is_sound;
    atomic_bool is_inflating, is_done;
    VECTOR(uint8_t) states;  /* an enum unit_state for each unit */
    interval_vector windows; /* the addresses that the part is to cover, if it can */
    interval_vector listed;  /* the units for the workers' next run */
    /* While variables are looked for, a listed unit is first scanned for them. */
    bool is_scanning, stops_at_first;
    atomic_size_t first_found;
};

/* Adds the units to `workers`, and sets `segments`. Those are unread wherever a further unit
 * could change the answer, and far from `addresses`. Returns false if a compressed section is
 * damaged, which with no addresses can go unnoticed. */
bool selection_read(struct selection *selection, struct module *module, struct workers *workers,
                    const uint64_t *addresses, size_t count, segment_vector *segments);
void selection_deinit(struct selection *selection);

/* Sets `coverage` to the addresses whose answer no further unit can change. */
void selection_get_coverage(const segment_vector *segments, const unit_vector *units,
                            interval_vector *coverage);
