#include "client/preload/crash/signal_stacks.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/resource.h>
#include <threads.h>

#include "client/preload/common/intercepted.h"
#include "client/preload/common/next.h"
#include "client/preload/common/stack_switch.h"
#include "client/shim/unwind.h"
#include "lib/raw/run_link.h"
#include "lib/raw/startup.h"

typedef void *thread_routine(void *);

/* It lies at the end of its stack. Its odd size tells these stacks from the program's. A stack
 * stays mapped when its thread ends, for the next thread. */
struct owner {
    struct owner *next;
    void *routine, *argument; /* on their way to the new thread */
    uintptr_t frame;          /* an address at the start of the thread's ordinary stack */
    _Alignas(16) _Atomic bool is_taken;
};

enum {
    USABLE_SIZE = SIGNAL_STACK_SIZE - sizeof(struct owner),
    RED_ZONE = 128,
    NESTED_FRAMES_MAX = 256,
    ORDINARY_STACK_MAX = 1 << 30,
    /* The kernel keeps twice this much free for the first thread's stack. */
    FIRST_STACK_SURE = 64 * 1024 * 1024,
    THREAD_STACK_SURE = 256 * 1024,
    /* Under a limit on memory, a thread whose own stack is smaller goes without. */
    AFFORDABLE_FROM = 32 * SIGNAL_STACK_SIZE,
};

static struct owner *_Atomic owners;
static struct owner first_owner; /* kept apart, so that a start touches no page of its stack */
static char *first_stack;
static pthread_t first_thread;
static pthread_key_t owner_key;
static bool is_started, has_key;

static void use_stack(char *memory, struct owner *owner)
{
    owner->frame = (uintptr_t)__builtin_frame_address(0);
    SYSTEM_CALL(sigaltstack, (&(stack_t){memory, 0, USABLE_SIZE}), NULL);
}

static bool lies_on(const stack_t *stack, uintptr_t address)
{
    return address - (uintptr_t)stack->ss_sp < USABLE_SIZE;
}

/* Of two signals that come at once, the second interrupts the first on the signal stack. Then the
 * place that counts is the one which the first has interrupted. 0 if that cannot be found. */
static __attribute__((noinline)) uintptr_t find_interrupted_stack(const ucontext_t *context)
{
    struct unwinder unwinder = {0};
    enum frame_kind kind;
    unwind_start_at(&unwinder, context);
    for (int depth = 0; lies_on(&context->uc_stack, unwinder.registers[REGISTER_SP]); depth++)
        if (depth == NESTED_FRAMES_MAX || unwind_step(&unwinder, &kind) != UNWIND_MOVED)
            return 0;
    return unwinder.registers[REGISTER_SP];
}

/* Go takes over a signal stack that it finds, and its goroutines' stacks have no room for a
 * handler. So a handler moves only to the thread's ordinary stack, or to one near that. */
void *signal_stacks_find_native(const ucontext_t *context)
{
    const stack_t *stack = &context->uc_stack;
    if (stack->ss_size != USABLE_SIZE || !lies_on(stack, (uintptr_t)context) ||
        system_calls_are_barred)
        return NULL;
    const struct owner *owner = (const void *)((const char *)stack->ss_sp + USABLE_SIZE);
    if (stack->ss_sp == first_stack)
        owner = &first_owner;
    uintptr_t interrupted = find_interrupted_stack(context);
    if (!interrupted)
        return NULL;
    uintptr_t top = (interrupted - RED_ZONE) & ~(uintptr_t)15;
    return owner->frame - top + ORDINARY_STACK_MAX < 2UL * ORDINARY_STACK_MAX ? (void *)top : NULL;
}

/* The kernel puts the program's name at the end of the first thread's stack, and glibc puts a
 * thread's descriptor at the end of any other's. */
uintptr_t signal_stacks_find_ordinary_end(uintptr_t stack_pointer)
{
    bool is_first = pthread_self() == first_thread;
    uintptr_t end = is_first ? startup_value(STARTUP_FILE_NAME) : (uintptr_t)pthread_self();
    return end - stack_pointer < (is_first ? FIRST_STACK_SURE : THREAD_STACK_SURE) ? end : 0;
}

struct move {
    void (*function)(void *argument);
    void *argument;
    kernel_signals mask;
};

/* A further signal would overwrite the first one's frame, so the signal stack is given up. The
 * return from the handler restores it. */
static void arrive(void *argument)
{
    const struct move *move = argument;
    SYSTEM_CALL(sigaltstack, (&(stack_t){.ss_flags = SS_DISABLE}), NULL);
    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, move->mask, NULL, sizeof move->mask);
    move->function(move->argument);
}

void signal_stacks_leave(void (*function)(void *argument), void *argument, void *native)
{
    struct move move = {function, argument, {0}};
    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, (kernel_signals){~0UL}, move.mask, sizeof move.mask);
    stack_switch(arrive, &move, native);
}

EXPORTED int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss)
{
    int result = NEXT(sigaltstack)(ss, oss);
    if (result == 0 && oss && oss->ss_size == USABLE_SIZE)
        *oss = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}

static void end_thread(void *argument)
{
    struct owner *owner = argument;
    stack_t present = {0};
    bool is_known = SYSTEM_CALL(sigaltstack, NULL, &present) == 0;
    if (present.ss_size == USABLE_SIZE)
        SYSTEM_CALL(sigaltstack, (&(stack_t){.ss_flags = SS_DISABLE}), NULL);
    owner->is_taken = !is_known;
}

/* A forked child has only the thread that forked. */
static void release_others(void)
{
    for (struct owner *owner = owners; owner; owner = owner->next)
        owner->is_taken = owner == pthread_getspecific(owner_key);
}

static void prepare_for_threads(void)
{
    has_key = pthread_key_create(&owner_key, end_thread) == 0;
    if (has_key)
        pthread_atfork(NULL, NULL, release_others);
}

static bool is_limited(int resource)
{
    struct rlimit64 limit = {RLIM64_INFINITY, RLIM64_INFINITY};
    SYSTEM_CALL(prlimit64, 0, resource, NULL, &limit);
    return limit.rlim_cur != RLIM64_INFINITY;
}

static bool is_affordable(const pthread_attr_t *attributes)
{
    size_t size = AFFORDABLE_FROM;
    if (attributes)
        pthread_attr_getstacksize(attributes, &size);
    return size >= AFFORDABLE_FROM || !(is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA));
}

static struct owner *map_stack(void)
{
    char *memory = system_map(SIGNAL_STACK_SIZE);
    if (!memory)
        return NULL;
    /* The advice is refused for locked memory, which would count against the program's limit. */
    if (SYSTEM_CALL(madvise, memory, SIGNAL_STACK_SIZE, MADV_DONTNEED) == -EINVAL &&
        SYSTEM_CALL(munlock, memory, SIGNAL_STACK_SIZE) == 0)
        SYSTEM_CALL(madvise, memory, SIGNAL_STACK_SIZE, MADV_DONTNEED);
    struct owner *owner = (void *)(memory + USABLE_SIZE);
    owner->is_taken = true;
    owner->next = owners;
    while (!atomic_compare_exchange_weak(&owners, &owner->next, owner))
        continue;
    return owner;
}

/* NULL if the thread must go without. */
static struct owner *take_stack(const pthread_attr_t *attributes, void *routine, void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic bool has_told;
    if (!is_started || has_intercepting_sanitizer())
        return NULL;
    pthread_once(&once, prepare_for_threads);
    struct owner *owner = owners;
    while (owner && (owner->is_taken || atomic_exchange(&owner->is_taken, true)))
        owner = owner->next;
    if (!owner && has_key && !system_calls_are_barred && is_affordable(attributes))
        owner = map_stack();
    if (owner) {
        owner->routine = routine;
        owner->argument = argument;
    } else if (!system_calls_are_barred && !atomic_exchange(&has_told, true)) {
        run_link_tell_blind(RUN_BLIND_NO_SIGNAL_STACK, NULL, -1);
    }
    return owner;
}

/* This ends in a tail call, so it is in no stack trace. An ISO C thread returns its int in the
 * register in which a POSIX one returns its pointer. */
static void *start_thread(void *argument)
{
    struct owner *owner = argument;
    if (pthread_setspecific(owner_key, owner) == 0)
        use_stack((char *)owner - USABLE_SIZE, owner);
    return ((thread_routine *)owner->routine)(owner->argument);
}

EXPORTED int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                            thread_routine *start_routine, void *restrict arg)
{
    __typeof__(pthread_create) *next = NEXT(pthread_create);
    struct owner *owner = take_stack(attr, (void *)start_routine, arg);
    if (!owner)
        return next(newthread, attr, start_routine, arg);
    int error = next(newthread, attr, start_thread, owner);
    if (error)
        owner->is_taken = false;
    return error;
}

EXPORTED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    __typeof__(thrd_create) *next = NEXT(thrd_create);
    struct owner *owner = take_stack(NULL, (void *)func, arg);
    if (!owner)
        return next(thr, func, arg);
    int result = next(thr, (thrd_start_t)(void (*)(void))start_thread, owner);
    if (result != thrd_success)
        owner->is_taken = false;
    return result;
}

void signal_stacks_start(char *memory)
{
    stack_t present = {0};
    SYSTEM_CALL(sigaltstack, NULL, &present);
    if (memory && present.ss_flags & SS_DISABLE)
        use_stack(first_stack = memory, &first_owner);
    first_thread = pthread_self();
    is_started = true;
}
