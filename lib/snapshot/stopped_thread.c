#include "lib/snapshot/stopped_thread.h"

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
