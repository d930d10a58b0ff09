#include "client/preload/sanitizer/lock.h"

#include "lib/raw/system_call.h"

enum {
    LOCK_PAUSE_NS = 200 * 1000
};

static long holder;  /* a thread, or 0 */
static long process; /* the holder's, or 0 until it is asked for */

bool lock_take(void)
{
    long self = SYSTEM_CALL(gettid), owner = 0;
    while (!__atomic_compare_exchange_n(&holder, &owner, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_RELAXED)) {
        if (owner == self)
            return false;
        long pid = SYSTEM_CALL(getpid);
        if (SYSTEM_CALL(tgkill, pid, owner, 0) != -ESRCH) {
            SYSTEM_CALL(ppoll, NULL, 0, (&(struct kernel_time){0, LOCK_PAUSE_NS}));
            owner = 0;
        }
    }
    process = 0;
    return true;
}

void lock_release(void)
{
    __atomic_store_n(&holder, 0, __ATOMIC_RELEASE);
}

long lock_thread(void)
{
    return __atomic_load_n(&holder, __ATOMIC_RELAXED);
}

long lock_process(void)
{
    return process = process ?: SYSTEM_CALL(getpid);
}
