#include "daemon/indexer/elf/memory.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/log.h"
#include "proto/worker.h"

enum {
    FIRST_CAPACITY = 16,
    HUGE_PAGE_SIZE = 2 << 20,
    /* Clearing a huge page costs about as much as faulting in this much in small ones. */
    HUGE_PAGE_WORTH = 256 << 10,
    PREPARED_HEAP_SIZE = 24 << 20,
};

void memory_exhausted(void)
{
    log_message("out of memory while indexing");
    _exit(WORKER_EXIT_NO_MEMORY);
}

void *memory_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    *capacity = *capacity ? 2 * *capacity : FIRST_CAPACITY;
    if (*capacity < needed)
        *capacity = needed;
    /* Items refer to each other by 32-bit numbers. */
    if (needed >= UINT32_MAX)
        memory_exhausted();
    return memory_check(reallocarray(items, *capacity, item_size));
}

void *memory_keep(struct arena *arena, const void *data, size_t size)
{
    return size ? memcpy(memory_check(arena_allocate(arena, size, 1)), data, size) : NULL;
}

const char *memory_keep_text(struct arena *arena, const char *text)
{
    return text ? memory_keep(arena, text, strlen(text) + 1) : NULL;
}

const char *memory_text_of(struct buffer *buffer)
{
    const char *text = buffer_text(buffer);
    if (buffer->failed)
        memory_exhausted();
    return text;
}

static size_t round_up(size_t size, size_t unit)
{
    return (size + unit - 1) / unit * unit;
}

void memory_prepare_heap(void)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_TRIM_THRESHOLD, 2 * PREPARED_HEAP_SIZE);
    mallopt(M_MMAP_THRESHOLD, PREPARED_HEAP_SIZE + HUGE_PAGE_SIZE);
    void *volatile area = malloc(PREPARED_HEAP_SIZE);
    if (area)
        madvise((void *)round_up((uintptr_t)area, HUGE_PAGE_SIZE),
                PREPARED_HEAP_SIZE - HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    free(area);
    /* Large arrays grow without a copy, and leave no hole, if they are mappings of their own. */
    mallopt(M_MMAP_THRESHOLD, HUGE_PAGE_SIZE);
}

uint8_t *memory_map(size_t size)
{
    size_t whole = round_up(size, HUGE_PAGE_SIZE);
    uint8_t *area = mmap(NULL, whole + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (area == MAP_FAILED)
        return NULL;
    size_t lead = round_up((uintptr_t)area, HUGE_PAGE_SIZE) - (uintptr_t)area;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + whole, HUGE_PAGE_SIZE - lead);
    if (size > HUGE_PAGE_WORTH)
        madvise(area + lead, round_up(size - HUGE_PAGE_WORTH, HUGE_PAGE_SIZE), MADV_HUGEPAGE);
    return area + lead;
}

void memory_unmap(uint8_t *data, size_t size)
{
    munmap(data, round_up(size, HUGE_PAGE_SIZE));
}

void memory_release(const uint8_t *start, const uint8_t *end)
{
    size_t page_size = (size_t)getpagesize();
    uintptr_t from = round_up((uintptr_t)start, page_size);
    uintptr_t to = (uintptr_t)end / page_size * page_size;
    if (from < to)
        madvise((void *)from, to - from, MADV_DONTNEED);
}
