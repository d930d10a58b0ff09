#include "client/preload/sanitizer/lock.h"

#include <pthread.h>

#include "client/preload/common/stack_switch.h"
#include "lib/raw/system_call.h"

enum {
    PAUSE_NS = 200 * 1000,
    PAUSES_MAX = 50 * 1000,
    SPINS_PER_PAUSE = 200 * 1000,
    /* Only the pages in use take memory. A signal handler of the program's may run here too. */
    STACK_SIZE = 512 * 1024,
};

static pthread_t holder;      /* or 0 */
static _Atomic bool is_stuck; /* some thread has given up on the present holder */
static char *stack;

static void pause_briefly(void)
{
    if (SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, PAUSE_NS})) == -EPERM)
        for (volatile int spins = 0; spins < SPINS_PER_PAUSE; spins++)
            continue;
}

bool lock_take(void)
{
    pthread_t self = pthread_self();
    for (int pauses = 0;; pauses++) {
        pthread_t owner = 0;
        if (__atomic_compare_exchange_n(&holder, &owner, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
            is_stuck = false;
            return true;
        }
        if (pauses == PAUSES_MAX)
            is_stuck = true;
        if (owner == self || is_stuck)
            return false;
        pause_briefly();
    }
}

void lock_release(void)
{
    __atomic_store_n(&holder, 0, __ATOMIC_RELEASE);
}

bool lock_run(void (*work)(void *argument), void *argument)
{
    if (!lock_take())
        return false;
    if (stack || (stack = system_map(STACK_SIZE)))
        stack_switch(work, argument, stack + STACK_SIZE);
    else
        work(argument);
    lock_release();
    return true;
}
