/* A hash table from bytes to pointers. All zero is an empty table. Its order must never reach
 * any output. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/arena.h"

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

#define AUTO_TABLE __attribute__((cleanup(table_deinit)))

/* Frees the table's own memory, not the values. */
void table_deinit(struct table *table);

void *table_get(const struct table *table, const void *key, size_t key_size);

static inline void *table_get_text(const struct table *table, const char *key)
{
    return table_get(table, key, strlen(key));
}

/* Adds or replaces. The key is not copied: it must live as long as its entry, as it does when it
 * lies inside the value. `value` is not NULL. Returns 0 or -ENOMEM. */
int table_put(struct table *table, const void *key, size_t key_size, void *value);

/* The key's value. If it has none, it gets `value_size` zeroed bytes of the arena, and `*added`,
 * if that is given, gets the table's own copy of the key. NULL if the arena fails. */
void *table_ensure(struct table *table, struct arena *arena, struct span key, size_t value_size,
                   const char **added);

/* For a table that is a set. Returns the table's own copy of a text that is new, or else NULL. */
const char *table_add_text(struct table *table, struct arena *arena, const char *text);

void table_remove(struct table *table, const void *key, size_t key_size);

/* The next value, or NULL after the last. `*position` starts at 0. */
void *table_next(const struct table *table, size_t *position);
