#include "client/preload/sanitizer/prefetch.h"

#include "client/preload/sanitizer/interface.h"
#include "client/shim/unwind.h"

enum {
    HEAP_STACK_MAX = 32,
    STEPS_MAX = 320,
};

struct guesses {
    const struct answers *answers;
    const struct question *asked;
    struct question *next;
    size_t count, capacity;
};

static void add(struct guesses *guesses, uintptr_t address)
{
    struct known_module *module = guesses->count < guesses->capacity ? modules_at(address) : NULL;
    if (!module)
        return;
    struct question guess = {module, WIRE_QUERY_CODE, guesses->asked->flags,
                             .offset = address - module->loaded.wire.bias};
    if (!answers_find(guesses->answers, &guess))
        guesses->next[guesses->count++] = guess;
}

/* The callers of the frame that is asked about, if it is on this stack. */
static void add_callers(struct guesses *guesses)
{
    uintptr_t asked = guesses->asked->module->loaded.wire.bias + guesses->asked->offset;
    struct unwinder unwinder = {0};
    unwind_start_here(&unwinder);
    bool has_passed = false;
    enum unwind_result result = UNWIND_MOVED;
    for (int steps = 0; steps < STEPS_MAX && result == UNWIND_MOVED; steps++) {
        uintptr_t pc = unwinder.registers[REGISTER_PC];
        enum frame_kind kind;
        result = unwind_step(&unwinder, &kind);
        uintptr_t address = (uintptr_t)call_site(native_machine(), kind, pc);
        if (has_passed)
            add(guesses, address);
        has_passed |= address == asked;
    }
}

/* ASan has moved these addresses back already. */
static void add_heap_stack(struct guesses *guesses, __typeof__(__asan_get_free_stack) *get_stack)
{
    void *stack[HEAP_STACK_MAX];
    void *block = __asan_get_report_address ? __asan_get_report_address() : NULL;
    size_t size = block && get_stack ? get_stack(block, stack, HEAP_STACK_MAX, NULL) : 0;
    for (size_t i = 0; i < size; i++)
        add(guesses, (uintptr_t)stack[i]);
}

size_t prefetch_questions(const struct answers *answers, const struct question *asked,
                          struct question *next, size_t capacity)
{
    struct guesses guesses = {answers, asked, next, 0, capacity};
    add_callers(&guesses);
    if (__asan_report_present && __asan_report_present()) {
        add_heap_stack(&guesses, __asan_get_free_stack);
        add_heap_stack(&guesses, __asan_get_alloc_stack);
    }
    return guesses.count;
}
