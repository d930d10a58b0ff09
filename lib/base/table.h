/* A hash table from bytes to pointers. All zero is an empty table. Its order must never reach
 * any output. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

/* Frees the table's own memory, not the values. */
void table_deinit(struct table *table);

void *table_get(const struct table *table, const void *key, size_t key_size);

/* Adds or replaces. The key is not copied: it must live as long as its entry, as it does when it
 * lies inside the value. `value` is not NULL. Returns 0 or -ENOMEM. */
int table_put(struct table *table, const void *key, size_t key_size, void *value);

void table_remove(struct table *table, const void *key, size_t key_size);

/* The next value, or NULL after the last. `*position` starts at 0. */
void *table_next(const struct table *table, size_t *position);
