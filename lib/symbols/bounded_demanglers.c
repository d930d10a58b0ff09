/* Back-references let a short name stand for an exponentially long one, and these demanglers have
 * no limit: they abort when memory runs out. So their memory comes from an arena, and they are left
 * by a jump when they ask for too much. */
#include "lib/symbols/bounded_demanglers.h"

#include <setjmp.h>

#include "lib/base/arena.h"

enum {
    /* Nothing is freed, buffers grow by doubling, and D's demangler copies each level of a type. */
    MEMORY_PER_CHARACTER = 32
};

struct block {
    size_t size;
    _Alignas(16) char data[];
};

static _Thread_local struct {
    struct arena arena;
    size_t left;
    jmp_buf too_large;
} heap;

void *demangler_malloc(size_t size)
{
    struct block *block =
        size >= heap.left ? NULL : arena_allocate(&heap.arena, 1, sizeof *block + size);
    if (!block)
        longjmp(heap.too_large, 1);
    heap.left -= size + 1;
    block->size = size;
    return block->data;
}

void *demangler_realloc(void *block, size_t size)
{
    void *larger = demangler_malloc(size);
    if (block) {
        size_t old_size = ((const struct block *)block - 1)->size;
        memcpy(larger, block, old_size < size ? old_size : size);
    }
    return larger;
}

void demangler_free(void *block)
{
    (void)block;
}

static const char *run(const char *name, bool is_d)
{
    if (setjmp(heap.too_large))
        return NULL;
    return is_d ? bounded_dlang_demangle(name, 0) : llvm_cxa_demangle(name, NULL, NULL, &(int){0});
}

static bool demangle_within(const char *name, bool is_d, size_t limit, struct buffer *out)
{
    heap.left = MEMORY_PER_CHARACTER * limit;
    const char *readable = run(name, is_d);
    bool fits = readable && strlen(readable) <= limit;
    if (fits)
        buffer_add_text(out, readable);
    arena_deinit(&heap.arena);
    return fits;
}

bool llvm_demangle(const char *name, size_t limit, struct buffer *out)
{
    return demangle_within(name, false, limit, out);
}

bool d_demangle(const char *name, size_t limit, struct buffer *out)
{
    return demangle_within(name, true, limit, out);
}
