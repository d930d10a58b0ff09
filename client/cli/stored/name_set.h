/* The first of some distinct names, in sorted order. So the order in which they come is of no
 * account, even past the limit. */
#pragma once

#include <jansson.h>

#include "lib/base/arena.h"

/* All zero is an empty one. */
struct name_set {
    const char **names;
    size_t count;
    bool has_more;
};

/* Copies the name into the arena if it is kept. */
void name_set_add(struct name_set *set, const char *name, size_t limit, struct arena *arena);

bool name_set_has(const struct name_set *set, const char *name);

/* A list of strings, or NULL without memory. */
json_t *name_set_json(const struct name_set *set);
