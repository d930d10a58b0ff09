/* The releases or the hosts that a bug was seen in, in the order first seen. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "lib/base/arena.h"

enum {
    SIGHTINGS_MAX = 100 /* the earliest are kept, in whatever order they are added */
};

/* All zero is an empty list. */
struct sightings {
    struct sighting {
        const char *name;
        uint64_t first_seen;
    } *items;
    size_t count;
    bool has_more;
};

/* An empty name is left out. Another is copied into the arena if it is kept. */
void sightings_add(struct sightings *list, const char *name, uint64_t time, struct arena *arena);
void sightings_merge(struct sightings *into, const struct sightings *list, struct arena *arena);

/* The release that was seen first, or an older version if a host that was behind has shown one
 * since. NULL for an empty list. */
const char *sightings_first_release(const struct sightings *releases);

/* A list of strings, or NULL without memory. */
json_t *sightings_json(const struct sightings *list);
