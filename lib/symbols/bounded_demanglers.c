/* Back-references let a short name stand for an exponentially long one. These two demanglers have
 * no limit and take no allocator: they abort when memory runs out.
 *
 * So a program that uses them is linked with --wrap for malloc, realloc and free. While a thread is
 * inside a demangler, those calls are served from an arena, and a request past the limit jumps out
 * of the demangler. At all other times they go straight to libc. */
#include "lib/symbols/bounded_demanglers.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

#include "lib/base/arena.h"
#include "lib/symbols/llvm_demangler.h"

enum {
    /* Nothing is freed, buffers grow by doubling, and D's demangler copies each level of a type. */
    MEMORY_PER_CHARACTER = 32
};

struct block {
    size_t size;
    _Alignas(16) char data[];
};

static _Thread_local struct {
    bool is_in_use;
    struct arena arena;
    size_t left;
    jmp_buf too_large;
} heap;

void *__real_malloc(size_t size);
void *__real_realloc(void *block, size_t size);
void __real_free(void *block);

static void *allocate(size_t size)
{
    struct block *block =
        size >= heap.left ? NULL : arena_allocate(&heap.arena, 1, sizeof *block + size);
    if (!block)
        longjmp(heap.too_large, 1);
    heap.left -= size + 1;
    block->size = size;
    return block->data;
}

void *__wrap_malloc(size_t size)
{
    return heap.is_in_use ? allocate(size) : __real_malloc(size);
}

void *__wrap_realloc(void *block, size_t size)
{
    if (!heap.is_in_use)
        return __real_realloc(block, size);
    void *larger = allocate(size);
    if (block) {
        size_t old_size = ((const struct block *)block - 1)->size;
        memcpy(larger, block, old_size < size ? old_size : size);
    }
    return larger;
}

void __wrap_free(void *block)
{
    if (!heap.is_in_use)
        __real_free(block);
}

static const char *run(const char *name, bool is_d)
{
    if (setjmp(heap.too_large))
        return NULL;
    return is_d ? dlang_demangle(name, 0) : llvm_demangler_run(name);
}

static bool demangle_within(const char *name, bool is_d, size_t limit, struct buffer *out)
{
    heap.left = MEMORY_PER_CHARACTER * limit;
    heap.is_in_use = true;
    const char *readable = run(name, is_d);
    heap.is_in_use = false;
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
