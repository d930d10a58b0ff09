#include "client/preload/crash/signal_stacks.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <threads.h>

#include "client/preload/common/intercepted.h"
#include "client/preload/common/next.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

enum {
    /* The program's own SA_ONSTACK handlers run here too. Untouched pages cost nothing. */
    STACK_SIZE = 256 * 1024,
    SLOTS_MAX = 8192,
};

typedef void *thread_routine(void *);

/* A stack stays mapped when its thread ends, for the next thread. */
struct slot {
    bool taken;
    char *stack;
    void *routine, *argument; /* on their way to the new thread */
};

static struct slot *slots; /* mapped, since a leak check reads all static memory */
static pthread_key_t slot_key;
static bool has_key;

static bool try_to_take(struct slot *slot)
{
    return !__atomic_load_n(&slot->taken, __ATOMIC_RELAXED) &&
           !__atomic_test_and_set(&slot->taken, __ATOMIC_ACQUIRE);
}

static void give_back(struct slot *slot)
{
    __atomic_clear(&slot->taken, __ATOMIC_RELEASE);
}

/* With a guard page below it. */
static char *map_stack(void)
{
    size_t guard = startup_value(STARTUP_PAGE_SIZE);
    char *memory = system_map(guard + STACK_SIZE);
    if (memory)
        SYSTEM_CALL(mprotect, memory, guard, PROT_NONE);
    return memory ? memory + guard : NULL;
}

/* NULL if the calling thread has none. */
static void *present_stack(void)
{
    stack_t present = {.ss_flags = SS_DISABLE};
    SYSTEM_CALL(sigaltstack, NULL, &present);
    return present.ss_flags & SS_DISABLE ? NULL : present.ss_sp;
}

static void use_stack(void *stack)
{
    stack_t wanted = {.ss_sp = stack, .ss_size = STACK_SIZE, .ss_flags = stack ? 0 : SS_DISABLE};
    SYSTEM_CALL(sigaltstack, &wanted, NULL);
}

static void release_slot(void *argument)
{
    struct slot *slot = argument;
    if (present_stack() == slot->stack)
        use_stack(NULL);
    give_back(slot);
}

/* A forked child has only the thread that forked. */
static void release_others(void)
{
    const struct slot *own = pthread_getspecific(slot_key);
    for (struct slot *slot = slots; slot < slots + SLOTS_MAX && slot->stack; slot++)
        if (slot != own)
            give_back(slot);
}

static void prepare_for_threads(void)
{
    slots = system_map(SLOTS_MAX * sizeof *slots);
    has_key = slots && pthread_key_create(&slot_key, release_slot) == 0;
    if (has_key)
        pthread_atfork(NULL, NULL, release_others);
}

/* NULL if the thread must go without. */
static struct slot *take_slot(void *routine, void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (has_intercepting_sanitizer())
        return NULL;
    pthread_once(&once, prepare_for_threads);
    for (struct slot *slot = slots; has_key && slot < slots + SLOTS_MAX; slot++) {
        if (!try_to_take(slot))
            continue;
        if (!slot->stack && !(slot->stack = map_stack())) {
            give_back(slot);
            break;
        }
        slot->routine = routine;
        slot->argument = argument;
        return slot;
    }
    return NULL;
}

static __attribute__((noinline)) void enter_slot(struct slot *slot)
{
    if (pthread_setspecific(slot_key, slot) == 0 && !present_stack())
        use_stack(slot->stack);
}

/* These two end in a tail call, so they are in no stack trace. */
static void *start_posix_thread(void *argument)
{
    struct slot *slot = argument;
    enter_slot(slot);
    return ((thread_routine *)slot->routine)(slot->argument);
}

static int start_iso_thread(void *argument)
{
    struct slot *slot = argument;
    enter_slot(slot);
    return ((thrd_start_t)slot->routine)(slot->argument);
}

EXPORTED int pthread_create(pthread_t *restrict newthread, const pthread_attr_t *restrict attr,
                            thread_routine *start_routine, void *restrict arg)
{
    __typeof__(pthread_create) *next = NEXT(pthread_create);
    struct slot *slot = take_slot((void *)start_routine, arg);
    if (!slot)
        return next(newthread, attr, start_routine, arg);
    int error = next(newthread, attr, start_posix_thread, slot);
    if (error)
        give_back(slot);
    return error;
}

EXPORTED int thrd_create(thrd_t *thr, thrd_start_t func, void *arg)
{
    __typeof__(thrd_create) *next = NEXT(thrd_create);
    struct slot *slot = take_slot((void *)func, arg);
    if (!slot)
        return next(thr, func, arg);
    int result = next(thr, start_iso_thread, slot);
    if (result != thrd_success)
        give_back(slot);
    return result;
}

void signal_stacks_start(void)
{
    if (!present_stack())
        use_stack(map_stack());
}
