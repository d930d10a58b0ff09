/* Memory that is handed out in pieces and freed all at once. All zero is an empty arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct arena {
    struct arena_block *blocks;
    char *free;
    size_t free_size;
    bool failed; /* some allocation failed */
};

void arena_deinit(struct arena *arena);

/* Zeroed memory for `count` items, or NULL. */
void *arena_allocate(struct arena *arena, size_t count, size_t item_size);

/* These two give "" when memory runs out, so that a caller can check `failed` once. */
const char *arena_copy_text(struct arena *arena, const void *text, size_t size);
const char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds a zeroed item to the array at `*items`, which only this function may have grown, and
 * returns it, or NULL. The array may move. */
void *arena_append(struct arena *arena, void *items, size_t *count, size_t item_size);

/* The same for an array of strings. The text is not copied. */
void arena_append_text(struct arena *arena, const char ***texts, size_t *count, const char *text);
