#include "lib/raw/thread_state.h"

#include <elf.h>
#include <linux/futex.h>

enum {
    X86_64_RESULT_WORD = 10,
    X86_64_CALL_WORD = 15,
    THREAD_ID_MAX = 4 << 20,
    LOCK_PI_WITH_CLOCK = 13, /* FUTEX_LOCK_PI2, which older headers lack */
    LOCK_CONTENDED = 2,
};

/* The start of a pthread_mutex_t, which static initializers have made part of glibc's ABI. */
struct mutex {
    uint32_t lock, depth, owner, users, kind;
};

enum mutex_kind {
    MUTEX_TYPE_BITS = 3,
    MUTEX_RECURSIVE = 1,
    MUTEX_ROBUST = 16,
    MUTEX_INHERITS_PRIORITY = 32,
    MUTEX_KNOWN_BITS = 0x3f3,
};

static const struct architecture architectures[] = {
    {.machine = EM_X86_64,
     .register_count = 17,
     .kernel_word_count = 27,
     .stack_pointer = 7,
     .call_number = 0,
     .call_arguments = {5, 4, 1},
     .futex_call = 202,
     .restart_call = 219,
     .kernel_places = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16},
     .names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11",
               "r12", "r13", "r14", "r15", "rip"}},
    {.machine = EM_AARCH64,
     .register_count = 33,
     .kernel_word_count = 34,
     .stack_pointer = 31,
     .link_register = 30,
     .call_number = 8,
     .call_arguments = {0, 1, 2},
     .futex_call = 98,
     .restart_call = 128,
     .kernel_places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
     .names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
               "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
               "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"}},
};

const struct architecture *architecture_of(uint16_t machine)
{
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (architectures[i].machine == machine)
            return &architectures[i];
    return NULL;
}

void thread_state_from_kernel(const struct architecture *architecture, const uint64_t *words,
                              struct thread_state *state)
{
    for (size_t i = 0; i < architecture->register_count; i++)
        state->registers[i] = words[architecture->kernel_places[i]];
    state->call = state->registers[architecture->call_number];
    /* On x86-64 the result takes the place of the number, until the call is started again. */
    state->is_in_call =
        architecture->machine == EM_X86_64 && words[X86_64_CALL_WORD] != THREAD_NO_CALL;
    if (state->is_in_call)
        state->call =
            (int64_t)words[X86_64_RESULT_WORD] < 0 ? words[X86_64_CALL_WORD] : THREAD_NO_CALL;
}

void thread_state_describe(const struct architecture *architecture,
                           const struct thread_state *state, struct phrase *text)
{
    for (size_t i = 0; i < architecture->register_count; i++) {
        phrase_add(text, i ? " " : "");
        phrase_add(text, architecture->names[i]);
        phrase_add(text, "=0x");
        phrase_add_number(text, state->registers[i], 16, 0);
    }
}

/* Other locks sleep in the same call, so every field must be as a held mutex has it. */
static uint32_t holder_of(const struct mutex *mutex, unsigned operation, uint32_t expected)
{
    bool is_plain = !(mutex->kind & (MUTEX_ROBUST | MUTEX_INHERITS_PRIORITY));
    if (mutex->kind & ~(uint32_t)MUTEX_KNOWN_BITS || !mutex->users || mutex->users > THREAD_ID_MAX)
        return 0;
    if (operation == FUTEX_LOCK_PI || operation == LOCK_PI_WITH_CLOCK)
        return mutex->kind & MUTEX_INHERITS_PRIORITY ? mutex->lock & FUTEX_TID_MASK : 0;
    if (operation != FUTEX_WAIT && operation != FUTEX_WAIT_BITSET)
        return 0;
    if (!is_plain)
        return expected & FUTEX_WAITERS ? mutex->lock & FUTEX_TID_MASK : 0;
    bool is_recursive = (mutex->kind & MUTEX_TYPE_BITS) == MUTEX_RECURSIVE;
    return expected == LOCK_CONTENDED && mutex->lock && mutex->lock <= LOCK_CONTENDED &&
                   (is_recursive || !mutex->depth)
               ? mutex->owner
               : 0;
}

uint64_t thread_state_find_mutex(const struct architecture *architecture,
                                 const struct thread_state *state, memory_reader *read,
                                 void *context, uint32_t *holder)
{
    const uint8_t *arguments = architecture->call_arguments;
    uint64_t address = state->registers[arguments[0]];
    struct mutex mutex;
    if ((state->call != architecture->futex_call && state->call != architecture->restart_call) ||
        address % sizeof mutex.lock || !read(context, address, &mutex, sizeof mutex))
        return 0;
    *holder = holder_of(&mutex, (unsigned)state->registers[arguments[1]] & (unsigned)FUTEX_CMD_MASK,
                        (uint32_t)state->registers[arguments[2]]);
    return *holder && *holder <= THREAD_ID_MAX ? address : 0;
}
