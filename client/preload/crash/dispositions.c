#include "client/preload/crash/dispositions.h"

#include <stdbool.h>
#include <stddef.h>
#include <unistd.h>

#include "client/preload/common/next.h"
#include "client/preload/crash/crash.h"
#include "client/preload/crash/own_handler.h"
#include "client/preload/crash/signal_stacks.h"
#include "client/shim/libc_direct.h"
#include "lib/raw/startup.h"
#include "lib/raw/system_call.h"

typedef sighandler_t handler_setter(int, sighandler_t);
typedef void signal_handler(int, siginfo_t *, void *);

enum {
    SIGNAL_FRAME_MIN = 1024,
    FATAL_COUNT = 7,
};

static const int fatal_signals[FATAL_COUNT] = {SIGSEGV, SIGBUS,  SIGILL, SIGFPE,
                                               SIGABRT, SIGTRAP, SIGSYS};
static bool is_started;

/* The default actions that the crash handler has replaced, in the order of those signals. */
static struct sigaction defaults[FATAL_COUNT];

/* The program's handlers, by signal. */
static STARTUP_LARGE struct {
    signal_handler *function;
    int flags;
} handlers[NSIG];

/* NULL unless the signal is a fatal one. */
static struct sigaction *default_of(int signal)
{
    for (size_t i = 0; i < FATAL_COUNT; i++)
        if (fatal_signals[i] == signal)
            return &defaults[i];
    return NULL;
}

static bool is_fatal(int signal)
{
    return default_of(signal);
}

static void install_crash_handler(int signal)
{
    struct sigaction found,
        ours = {.sa_sigaction = crash_handle, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    if (crash_handler_is_one_shot)
        ours.sa_flags |= (int)(SA_RESETHAND | SA_NODEFER);
    else
        __builtin_memset(&ours.sa_mask, 0xff, sizeof ours.sa_mask);
    if (__sigaction(signal, &ours, &found) < 0 || found.sa_sigaction == crash_handle)
        return;
    if (found.sa_handler == SIG_DFL)
        *default_of(signal) = found;
    else
        __sigaction(signal, &found, NULL);
}

static signal_handler forward;

/* Follows a change of the signal's action. */
static __attribute__((noinline)) void stand_in(int signal)
{
    struct sigaction found;
    if (__sigaction(signal, NULL, &found) < 0 || found.sa_handler == SIG_IGN ||
        found.sa_sigaction == forward || found.sa_sigaction == crash_handle)
        return;
    if (found.sa_handler != SIG_DFL) {
        handlers[signal].function = found.sa_sigaction;
        handlers[signal].flags = found.sa_flags;
        found.sa_sigaction = forward;
        found.sa_flags |= SA_SIGINFO;
        __sigaction(signal, &found, NULL);
    } else if (is_fatal(signal)) {
        install_crash_handler(signal);
    }
}

struct delivery {
    signal_handler *handler;
    siginfo_t *info;
    void *context;
};

static void call_handler(void *argument)
{
    const struct delivery *delivery = argument;
    delivery->handler(delivery->info->si_signo, delivery->info, delivery->context);
}

static __attribute__((noinline)) void call_and_follow(signal_handler *handler, siginfo_t *info,
                                                      void *context, void *stack)
{
    struct delivery delivery = {handler, info, context};
    if (stack)
        signal_stacks_leave(call_handler, &delivery, stack);
    else
        call_handler(&delivery);
    if (info->si_signo == SIGABRT)
        crash_after_abort_handler(info, context);
}

/* Where it can, this ends in a jump, so as to be in no backtrace that the handler prints. */
static void forward(int signal, siginfo_t *info, void *context)
{
    signal_handler *handler = handlers[signal].function;
    void *stack = signal_stacks_find_native(context);
    if (is_fatal(signal))
        own_handler_note_fault(info, context);
    /* With SA_RESETHAND the kernel itself has restored the default action, which no wrapper sees.
     */
    if (is_fatal(signal) && (unsigned)handlers[signal].flags & SA_RESETHAND &&
        !system_calls_are_barred)
        stand_in(signal);
    /* After a stack overflow the kernel would have found no room for the handler, and ended all. */
    if (stack && signal == SIGSEGV && !system_is_readable((uintptr_t)stack - SIGNAL_FRAME_MIN))
        crash_handle(signal, info, context);
    else if (stack || signal == SIGABRT)
        call_and_follow(handler, info, context, stack);
    else
        handler(signal, info, context);
}

static void show_as_program_set(int signal, struct sigaction *action)
{
    if (action->sa_sigaction == crash_handle && is_fatal(signal)) {
        *action = *default_of(signal);
    } else if (action->sa_sigaction == forward) {
        action->sa_sigaction = handlers[signal].function;
        action->sa_flags &= handlers[signal].flags | ~SA_SIGINFO;
    }
}

EXPORTED int sigaction(int sig, const struct sigaction *restrict act,
                       struct sigaction *restrict oact)
{
    __typeof__(sigaction) *next = NEXT(sigaction);
    if (!is_started)
        return next(sig, act, oact);
    bool is_followed = act && (is_fatal(sig) || act->sa_flags & SA_ONSTACK);
    int result = next(sig, act, oact);
    if (result == 0 && oact)
        show_as_program_set(sig, oact);
    if (result == 0 && is_followed)
        stand_in(sig);
    return result;
}

static sighandler_t set_handler(handler_setter *next, int signal, sighandler_t handler)
{
    struct sigaction previous = {.sa_handler = next(signal, handler)};
    show_as_program_set(signal, &previous);
    if (is_started && is_fatal(signal))
        stand_in(signal);
    return previous.sa_handler;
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
    if (!is_fatal(signal) || pid != SYSTEM_CALL(getpid) || __sigaction(signal, NULL, &found) < 0 ||
        found.sa_sigaction != crash_handle)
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
    is_started = true;
    for (size_t i = 0; i < FATAL_COUNT; i++)
        install_crash_handler(fatal_signals[i]);
}

void dispositions_confine(void)
{
    crash_handler_is_one_shot = true;
    struct sigaction found;
    for (size_t i = 0; i < FATAL_COUNT; i++)
        if (__sigaction(fatal_signals[i], NULL, &found) == 0 && found.sa_sigaction == crash_handle)
            install_crash_handler(fatal_signals[i]);
}
