/* What a CI system puts before each line, such as "17: " or a time. The part that stays the same
 * from line to line tells processes apart. */
#pragma once

#include "daemon/report/sanitizer/span.h"

enum {
    PREFIX_KEY_MAX = 95
};

/* A prefix without its blanks, and with one mark for each time or date. */
struct prefix_key {
    uint8_t size;
    char text[PREFIX_KEY_MAX];
};

/* `prefix` has no colours. */
void prefix_key_init(struct prefix_key *key, struct span prefix);

static inline bool prefix_key_equal(const struct prefix_key *a, const struct prefix_key *b)
{
    return a->size == b->size && memcmp(a->text, b->text, a->size) == 0;
}

/* If the line has this prefix, moves past it, up to the blanks that follow. */
bool prefix_skip(const struct prefix_key *key, struct span *line);
