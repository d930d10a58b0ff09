/* Memory that is handed out in pieces and freed all at once. All zero is an empty arena. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "lib/base/buffer.h"
#include "lib/base/span.h"

struct arena {
    struct arena_block *blocks;
    char *free;
    size_t free_size;
    bool failed; /* some allocation failed */
};

#define AUTO_ARENA __attribute__((cleanup(arena_deinit)))

void arena_deinit(struct arena *arena);

/* Zeroed memory for `count` items, or NULL. */
void *arena_allocate(struct arena *arena, size_t count, size_t item_size);

/* These give "" when memory runs out, so that a caller can check `failed` once. */
const char *arena_copy_text(struct arena *arena, const void *text, size_t size);
const char *arena_printf(struct arena *arena, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline const char *arena_copy_span(struct arena *arena, struct span text)
{
    return arena_copy_text(arena, text.at, span_size(text));
}

static inline const char *arena_copy_string(struct arena *arena, const char *text)
{
    return arena_copy_text(arena, text, strlen(text));
}

/* A buffer that has failed fails the arena too. */
static inline const char *arena_copy_buffer(struct arena *arena, const struct buffer *text)
{
    arena->failed |= text->failed;
    return arena_copy_text(arena, text->data, text->size);
}

/* Adds a zeroed item to the array at `*items`, which only this function may have grown, and
 * returns it, or NULL. The array may move. */
void *arena_append(struct arena *arena, void *items, size_t *count, size_t item_size);

/* The same, with a copy of `item`. */
void *arena_append_copy(struct arena *arena, void *items, size_t *count, const void *item,
                        size_t item_size);

/* The same for an array of strings. The text is not copied. */
void arena_append_text(struct arena *arena, const char ***texts, size_t *count, const char *text);
