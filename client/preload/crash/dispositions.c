#include "client/preload/crash/dispositions.h"

#include <stdbool.h>
#include <stddef.h>

#include "client/preload/common/next.h"
#include "client/preload/crash/crash.h"
#include "client/shim/libc_direct.h"

typedef int action_setter(int, const struct sigaction *, struct sigaction *);
typedef sighandler_t handler_setter(int, sighandler_t);

enum {
    FATAL_COUNT = 5
};

static const int fatal_signals[FATAL_COUNT] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction replaced[FATAL_COUNT];
static void *next_sigaction;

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

static void stand_in(int place)
{
    int signal = fatal_signals[place];
    struct sigaction found;
    if (__sigaction(signal, NULL, &found) < 0 || found.sa_handler != SIG_DFL)
        return;
    replaced[place] = found;
    struct sigaction ours = {.sa_sigaction = crash_handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    __builtin_memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    /* Another thread may have set an action since the first look. */
    if (__sigaction(signal, &ours, &found) == 0 && found.sa_handler != SIG_DFL)
        __sigaction(signal, &found, NULL);
}

EXPORTED int sigaction(int sig, const struct sigaction *restrict act,
                       struct sigaction *restrict oact)
{
    action_setter *next = (action_setter *)next_definition(&next_sigaction, "sigaction");
    int place = place_of(sig);
    if (place < 0)
        return next(sig, act, oact);
    int result = next(sig, act, oact);
    if (result == 0 && oact && is_crash_handler(oact->sa_handler))
        *oact = replaced[place];
    if (result == 0 && act)
        stand_in(place);
    return result;
}

static sighandler_t set_handler(void *next, int signal, sighandler_t handler)
{
    int place = place_of(signal);
    if (place < 0)
        return ((handler_setter *)next)(signal, handler);
    sighandler_t previous = ((handler_setter *)next)(signal, handler);
    stand_in(place);
    return is_crash_handler(previous) ? SIG_DFL : previous;
}

#define WRAP_HANDLER_SETTER(name)                                                                  \
    static void *next_##name;                                                                      \
    EXPORTED sighandler_t name(int sig, sighandler_t handler)                                      \
    {                                                                                              \
        return set_handler(next_definition(&next_##name, #name), sig, handler);                    \
    }                                                                                              \
    static __attribute__((constructor)) void find_##name(void)                                     \
    {                                                                                              \
        next_definition(&next_##name, #name);                                                      \
    }

WRAP_HANDLER_SETTER(signal)
WRAP_HANDLER_SETTER(__sysv_signal) /* what `signal` means in strict ISO C */
WRAP_HANDLER_SETTER(sysv_signal)
WRAP_HANDLER_SETTER(bsd_signal)
WRAP_HANDLER_SETTER(sigset) /* NOLINT(readability-inconsistent-*): glibc calls it `disp` here */

void dispositions_start(void)
{
    next_definition(&next_sigaction, "sigaction");
    for (int place = 0; place < FATAL_COUNT; place++)
        stand_in(place);
}
