/* Back-references let a short name stand for an exponentially long one, and the demangler has no
 * limit: it aborts when memory runs out. So its memory comes from an arena, and it is left by a
 * jump when it asks for too much. */
#include "lib/symbols/llvm_demangler.h"

#include <setjmp.h>

#include "lib/base/arena.h"

struct block {
    size_t size;
    _Alignas(16) char data[];
};

static _Thread_local struct {
    struct arena arena;
    size_t block_max;
    jmp_buf too_large;
} heap;

void *llvm_demangler_malloc(size_t size)
{
    struct block *block =
        size > heap.block_max ? NULL : arena_allocate(&heap.arena, 1, sizeof *block + size);
    if (!block)
        longjmp(heap.too_large, 1);
    block->size = size;
    return block->data;
}

void *llvm_demangler_realloc(void *block, size_t size)
{
    void *larger = llvm_demangler_malloc(size);
    if (block) {
        size_t old_size = ((const struct block *)block - 1)->size;
        memcpy(larger, block, old_size < size ? old_size : size);
    }
    return larger;
}

void llvm_demangler_free(void *block)
{
    (void)block;
}

static const char *demangle_within(const char *name, size_t limit)
{
    heap.block_max = 4 * limit; /* its buffer grows by doubling */
    if (setjmp(heap.too_large))
        return NULL;
    return llvm_cxa_demangle(name, NULL, NULL, &(int){0});
}

bool llvm_demangle(const char *name, size_t limit, struct buffer *out)
{
    const char *readable = demangle_within(name, limit);
    bool fits = readable && strlen(readable) <= limit;
    if (fits)
        buffer_add_text(out, readable);
    arena_deinit(&heap.arena);
    return fits;
}
