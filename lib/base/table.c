#include "lib/base/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/base/arena.h"
#include "lib/base/hash.h"

enum {
    FIRST_CAPACITY = 16
};

struct table_slot {
    const void *key;
    void *value; /* NULL in a free slot */
    uint32_t key_size;
    uint32_t hash;
};

void table_deinit(struct table *table)
{
    free(table->slots);
    *table = (struct table){0};
}

static struct table_slot slot_for(const void *key, size_t key_size, void *value)
{
    return (struct table_slot){key, value, (uint32_t)key_size, (uint32_t)hash_bytes(key, key_size)};
}

/* The slot that has the key of `wanted`, or the free one where it belongs. */
static struct table_slot *probe(const struct table *table, const struct table_slot *wanted)
{
    size_t mask = table->capacity - 1;
    for (size_t i = wanted->hash & mask;; i = (i + 1) & mask) {
        struct table_slot *slot = &table->slots[i];
        if (!slot->value || (slot->hash == wanted->hash && slot->key_size == wanted->key_size &&
                             memcmp(slot->key, wanted->key, wanted->key_size) == 0))
            return slot;
    }
}

void *table_get(const struct table *table, const void *key, size_t key_size)
{
    struct table_slot wanted = slot_for(key, key_size, NULL);
    return table->count ? probe(table, &wanted)->value : NULL;
}

static int grow(struct table *table)
{
    struct table grown = *table;
    grown.capacity = table->capacity ? 2 * table->capacity : FIRST_CAPACITY;
    grown.slots = calloc(grown.capacity, sizeof *grown.slots);
    if (!grown.slots)
        return -ENOMEM;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->slots[i].value)
            *probe(&grown, &table->slots[i]) = table->slots[i];
    free(table->slots);
    *table = grown;
    return 0;
}

int table_put(struct table *table, const void *key, size_t key_size, void *value)
{
    if (2 * table->count >= table->capacity && grow(table) < 0)
        return -ENOMEM;
    struct table_slot entry = slot_for(key, key_size, value);
    struct table_slot *slot = probe(table, &entry);
    table->count += !slot->value;
    *slot = entry;
    return 0;
}

void *table_ensure(struct table *table, struct arena *arena, struct span key, size_t value_size,
                   const char **added)
{
    char *value = table_get(table, key.at, span_size(key));
    if (value)
        return value;
    value = arena_allocate(arena, 1, value_size + span_size(key) + 1);
    const char *copy = value ? memcpy(value + value_size, key.at, span_size(key)) : NULL;
    if (!copy || table_put(table, copy, span_size(key), value) < 0) {
        arena->failed = true;
        return NULL;
    }
    if (added)
        *added = copy;
    return value;
}

const char *table_add_text(struct table *table, struct arena *arena, const char *text)
{
    const char *added = NULL;
    table_ensure(table, arena, span_of(text), 0, &added);
    return added;
}

void table_remove(struct table *table, const void *key, size_t key_size)
{
    struct table_slot wanted = slot_for(key, key_size, NULL);
    struct table_slot *slot = table->count ? probe(table, &wanted) : NULL;
    if (!slot || !slot->value)
        return;
    slot->value = NULL;
    table->count--;
    /* The entries after the hole may have been pushed past it, so they are placed again. */
    size_t mask = table->capacity - 1;
    for (size_t i = ((size_t)(slot - table->slots) + 1) & mask; table->slots[i].value;
         i = (i + 1) & mask) {
        struct table_slot moved = table->slots[i];
        table->slots[i].value = NULL;
        *probe(table, &moved) = moved;
    }
}

void *table_next(const struct table *table, size_t *position)
{
    while (*position < table->capacity)
        if (table->slots[(*position)++].value)
            return table->slots[*position - 1].value;
    return NULL;
}
