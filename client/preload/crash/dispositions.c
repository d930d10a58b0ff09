#include "client/preload/crash/dispositions.h"

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "client/preload/common/next.h"
#include "client/preload/crash/crash.h"
#include "client/shim/libc_direct.h"
#include "lib/raw/system_call.h"

typedef sighandler_t handler_setter(int, sighandler_t);
typedef void signal_handler(int, siginfo_t *, void *);

enum {
    FATAL_COUNT = 5
};

static const int fatal_signals[FATAL_COUNT] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction replaced[FATAL_COUNT];
static void *one_shot_handlers[FATAL_COUNT];

/* The signal's place in the tables, or -1. */
static int place_of(int signal)
{
    for (int place = 0; place < FATAL_COUNT; place++)
        if (fatal_signals[place] == signal)
            return place;
    return -1;
}

static bool is_crash_handler(sighandler_t handler)
{
    return (void *)handler == (void *)crash_handle;
}

static signal_handler run_one_shot;

static __attribute__((noinline)) void stand_in(int place)
{
    int signal = fatal_signals[place];
    struct sigaction found;
    if (__sigaction(signal, NULL, &found) < 0 || found.sa_handler == SIG_IGN)
        return;
    if (found.sa_handler != SIG_DFL) {
        if ((unsigned)found.sa_flags & SA_RESETHAND && found.sa_sigaction != run_one_shot) {
            one_shot_handlers[place] = (void *)found.sa_sigaction;
            found.sa_sigaction = run_one_shot;
            __sigaction(signal, &found, NULL);
        }
        return;
    }
    replaced[place] = found;
    struct sigaction ours = {.sa_sigaction = crash_handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    __builtin_memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    /* Another thread may have set an action since the first look. */
    if (__sigaction(signal, &ours, &found) == 0 && found.sa_handler != SIG_DFL)
        __sigaction(signal, &found, NULL);
}

/* For a handler with SA_RESETHAND the kernel itself restores the default action, which no wrapper
 * sees. This ends in a jump, so as to be in no backtrace that the handler prints. */
static void run_one_shot(int signal, siginfo_t *info, void *context)
{
    int place = place_of(signal);
    signal_handler *handler = (signal_handler *)one_shot_handlers[place];
    stand_in(place);
    handler(signal, info, context);
}

static sighandler_t as_program_set(int place, sighandler_t handler)
{
    return (void *)handler == (void *)run_one_shot ? (sighandler_t)one_shot_handlers[place]
           : is_crash_handler(handler)             ? SIG_DFL
                                                   : handler;
}

EXPORTED int sigaction(int sig, const struct sigaction *restrict act,
                       struct sigaction *restrict oact)
{
    __typeof__(sigaction) *next = NEXT(sigaction);
    int place = place_of(sig);
    if (place < 0)
        return next(sig, act, oact);
    int result = next(sig, act, oact);
    if (result == 0 && oact && is_crash_handler(oact->sa_handler))
        *oact = replaced[place];
    else if (result == 0 && oact)
        oact->sa_handler = as_program_set(place, oact->sa_handler);
    if (result == 0 && act)
        stand_in(place);
    return result;
}

static sighandler_t set_handler(handler_setter *next, int signal, sighandler_t handler)
{
    int place = place_of(signal);
    if (place < 0)
        return next(signal, handler);
    sighandler_t previous = as_program_set(place, next(signal, handler));
    stand_in(place);
    return previous;
}

#define WRAP_HANDLER_SETTER(name)                                                                  \
    EXPORTED sighandler_t name(int sig, sighandler_t handler)                                      \
    {                                                                                              \
        return set_handler(NEXT_NAMED(signal, #name), sig, handler);                               \
    }

WRAP_HANDLER_SETTER(signal)
WRAP_HANDLER_SETTER(__sysv_signal) /* what `signal` means in strict ISO C */
WRAP_HANDLER_SETTER(sysv_signal)
WRAP_HANDLER_SETTER(bsd_signal)
WRAP_HANDLER_SETTER(sigset) /* NOLINT(readability-inconsistent-*): glibc calls it `disp` here */

/* The kernel gives a process's signal to its first thread, unless that blocks it. */
static __attribute__((noinline)) bool may_crash_another_thread(pid_t pid, int signal)
{
    struct sigaction found;
    if (place_of(signal) < 0 || pid != getpid() || __sigaction(signal, NULL, &found) < 0 ||
        !is_crash_handler(found.sa_handler))
        return false;
    kernel_signals blocked = {0};
    SYSTEM_CALL(rt_sigprocmask, SIG_BLOCK, NULL, blocked, sizeof blocked);
    return SYSTEM_CALL(gettid) != pid || blocked[0] >> (signal - 1) & 1;
}

/* This ends in a jump too: a handler that the signal starts must see the program as the caller. */
EXPORTED int kill(pid_t pid, int sig)
{
    __typeof__(kill) *next = NEXT(kill);
    return may_crash_another_thread(pid, sig) ? crash_kill_own_process(sig) : next(pid, sig);
}

void dispositions_start(void)
{
    for (int place = 0; place < FATAL_COUNT; place++)
        stand_in(place);
}
