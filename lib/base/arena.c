#include "lib/base/arena.h"

#include <stdalign.h>
#include <stdlib.h>

#include "lib/base/buffer.h"

enum {
    BLOCK_SIZE = 8192,
    ALIGNMENT = alignof(max_align_t),
    FIRST_ARRAY_CAPACITY = 4,
};

struct arena_block {
    struct arena_block *next;
    alignas(max_align_t) char data[];
};

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *next = arena->blocks->next;
        free(arena->blocks);
        arena->blocks = next;
    }
    *arena = (struct arena){0};
}

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = calloc(1, sizeof *block + size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

void *arena_allocate(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    if (__builtin_mul_overflow(count, item_size, &size) || size > SIZE_MAX / 2) {
        arena->failed = true;
        return NULL;
    }
    size = (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (size > BLOCK_SIZE / 4)
        return add_block(arena, size);
    if (!arena->free || size > arena->free_size) {
        char *data = add_block(arena, BLOCK_SIZE);
        if (!data)
            return NULL;
        arena->free = data;
        arena->free_size = BLOCK_SIZE;
    }
    arena->free += size;
    arena->free_size -= size;
    return arena->free - size;
}

const char *arena_copy_text(struct arena *arena, const void *text, size_t size)
{
    char *copy = size ? arena_allocate(arena, size + 1, 1) : NULL;
    return copy ? memcpy(copy, text, size) : "";
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO_BUFFER struct buffer text = {0};
    BUFFER_ADD_FORMATTED(&text, format);
    return arena_copy_buffer(arena, &text);
}

void *arena_append(struct arena *arena, void *items, size_t *count, size_t item_size)
{
    char *array;
    memcpy(&array, items, sizeof array);
    /* The capacity is the next power of two, so it need not be kept. */
    bool full = *count >= FIRST_ARRAY_CAPACITY && (*count & (*count - 1)) == 0;
    if (!array || full) {
        char *grown = arena_allocate(arena, full ? 2 * *count : FIRST_ARRAY_CAPACITY, item_size);
        if (!grown)
            return NULL;
        array = array ? memcpy(grown, array, *count * item_size) : grown;
        memcpy(items, &array, sizeof array);
    }
    return memset(array + (*count)++ * item_size, 0, item_size);
}

void *arena_append_copy(struct arena *arena, void *items, size_t *count, const void *item,
                        size_t item_size)
{
    void *added = arena_append(arena, items, count, item_size);
    return added ? memcpy(added, item, item_size) : NULL;
}

void arena_append_text(struct arena *arena, const char ***texts, size_t *count, const char *text)
{
    arena_append_copy(arena, texts, count, &text, sizeof text);
}
