#include "client/shim/isolate.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "client/shim/libc_direct.h"
#include "lib/raw/system_call.h"

enum {
    STACK_SIZE = 128 * 1024
};

struct job {
    void (*work)(void *);
    void *argument;
    unsigned seconds;
    bool started;
};

/* Dying of the signal would dump core, and older kernels then kill all who share the memory. */
static void leave(int signal)
{
    SYSTEM_CALL(exit, signal);
}

static int run_job(void *argument)
{
    static const uint8_t endings[] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                      SIGABRT, SIGTRAP, SIGSYS, SIGALRM};
    struct job *job = argument;
    job->started = true;
    struct sigaction action = {.sa_handler = leave};
    kernel_signals allowed = {0};
    for (size_t i = 0; i < sizeof endings; i++) {
        __sigaction(endings[i], &action, NULL);
        allowed[0] |= 1UL << (endings[i] - 1);
    }
    struct kernel_time timer[2] = {{0, 0}, {(long)job->seconds, 0}};
    SYSTEM_CALL(setitimer, ITIMER_REAL, timer, NULL);
    SYSTEM_CALL(rt_sigprocmask, SIG_UNBLOCK, allowed, NULL, sizeof allowed);
    job->work(job->argument);
    return 0;
}

bool isolate_run(void (*work)(void *), void *argument, unsigned seconds)
{
    char *stack = system_calls_are_barred ? NULL : system_map(STACK_SIZE);
    if (!stack)
        return false;
    /* The host's handlers must never run in the child. */
    kernel_signals all, before;
    __builtin_memset(all, 0xff, sizeof all);
    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, all, before, sizeof all);

    struct job job = {work, argument, seconds, false};
    int saved = errno;
    int child = __clone(run_job, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_UNTRACED, &job);
    errno = saved;
    if (child > 0)
        SYSTEM_CALL(wait4, child, NULL, __WCLONE, NULL);

    SYSTEM_CALL(rt_sigprocmask, SIG_SETMASK, before, NULL, sizeof before);
    SYSTEM_CALL(munmap, stack, STACK_SIZE);
    return job.started;
}
