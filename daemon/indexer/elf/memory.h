/* Memory for the indexer. It is a process of its own with one job, so running out ends it. */
#pragma once

#include <stdlib.h>

#include "lib/base/arena.h"
#include "lib/base/buffer.h"

/* A growing array. All zero is an empty one. */
#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Makes room for `extra` more items. */
#define VECTOR_RESERVE(vector, extra)                                                              \
    ((vector).capacity - (vector).count < (extra)                                                  \
         ? (void)((vector).items = memory_grow((vector).items, &(vector).capacity,                 \
                                               (vector).count + (extra), sizeof *(vector).items))  \
         : (void)0)

/* Adds an item and gives its address. The others may move. */
#define VECTOR_ADD(vector) (VECTOR_RESERVE(vector, 1), &(vector).items[(vector).count++])

/* A copy of the items, in an arena. */
#define VECTOR_KEEP(arena, vector)                                                                 \
    memory_keep(arena, (vector).items, (vector).count * sizeof *(vector).items)

_Noreturn void memory_exhausted(void);

static inline void *memory_check(void *allocated)
{
    if (!allocated)
        memory_exhausted();
    return allocated;
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
    __attribute__((returns_nonnull));

/* NULL if `size` is 0. */
void *memory_keep(struct arena *arena, const void *data, size_t size);

/* NULL if `text` is. */
const char *memory_keep_text(struct arena *arena, const char *text);

/* The text of a buffer that must not have failed. */
const char *memory_text_of(struct buffer *buffer);

/* Puts the next megabytes of the C library's heap on huge pages, for all threads. Faulting them in
 * as small ones takes a fifth of the time for a module of middling size. */
void memory_prepare_heap(void);

/* Address space for a large buffer, on huge pages where the system has them; NULL if there is no
 * room. It takes memory only as it is written. */
uint8_t *memory_map(size_t size);
void memory_unmap(uint8_t *data, size_t size);

/* Gives back the whole pages in a range. A mapped file reads as before, and other memory as 0. */
void memory_release(const uint8_t *start, const uint8_t *end);
