/* What a CI system puts before each line, such as "17: " or a time. The part that stays the same
 * from line to line tells processes apart. */
#pragma once

#include "lib/log/dialect/line.h"

enum {
    PREFIX_KEY_MAX = 255
};

/* A prefix without its blanks, and with one mark for each time or date. */
struct prefix_key {
    uint8_t size;
    char text[PREFIX_KEY_MAX];
};

/* `prefix` has no colours. */
void prefix_key_init(struct prefix_key *key, struct span prefix);

static inline void prefix_key_of_line(struct prefix_key *key, const struct log_line *line)
{
    prefix_key_init(key, span_between(line->text.at, line->start));
}

static inline bool prefix_key_starts(const struct prefix_key *key, const struct prefix_key *start)
{
    return start->size <= key->size && memcmp(key->text, start->text, start->size) == 0;
}

static inline bool prefix_key_equal(const struct prefix_key *a, const struct prefix_key *b)
{
    return a->size == b->size && prefix_key_starts(a, b);
}

/* A line that is tried against many keys, and is read once, only as far as they need. */
struct prefix_reader {
    struct span rest;
    struct prefix_key key;
};

static inline void prefix_reader_init(struct prefix_reader *reader, struct span line)
{
    reader->rest = line;
    reader->key.size = 0;
}

bool prefix_reader_has(struct prefix_reader *reader, const struct prefix_key *key);

/* What follows the prefix, in a line that has it. */
struct span prefix_skip(const struct prefix_key *key, struct span line);
