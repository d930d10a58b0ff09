#include "client/preload/crash/crash.h"

#include "client/preload/common/tell.h"
#include "client/preload/crash/crash_report.h"
#include "client/preload/crash/own_handler.h"
#include "client/preload/sanitizer/reported.h"
#include "client/shim/isolate.h"
#include "client/shim/libc_direct.h"
#include "client/shim/registers.h"
#include "lib/raw/confinement.h"
#include "lib/raw/process.h"
#include "lib/raw/run_link.h"
#include "lib/raw/signal_words.h"
#include "lib/raw/system_call.h"

enum {
    NAP_NS = 10 * 1000 * 1000,
    NAPS_FOR_DYING = 100,
    NAPS_FOR_DELIVERY = 10,
    LOOK_SECONDS = 5,
};

bool crash_handler_is_one_shot;

/* These hold a pid, since a forked child inherits them and must not take them for its own. */
static volatile long crashed_process, reported_process;
static volatile long crashed_thread;

/* The thread that is in crash_kill_own_process, and whether another has got its signal. */
static volatile long sending_thread;
static volatile bool is_delivered;

static void nap(void)
{
    SYSTEM_CALL(nanosleep, (&(struct kernel_time){0, NAP_NS}), NULL);
}

/* Holds a thread back until the first one to crash has ended the process. That can fail to happen,
 * as under a debugger that swallows the signal, so the wait has an end. */
static void wait_for_end(long process)
{
    if (crashed_thread == SYSTEM_CALL(gettid))
        return;
    for (int naps = 0; naps < NAPS_FOR_DYING; naps += reported_process == process)
        nap();
}

/* The signal is sent again, and stays blocked until the handler has returned. A core dump thus has
 * the registers of the fault and, if `info` is given, its code and address. */
static void die_on_return(int signal, siginfo_t *info, ucontext_t *context)
{
    static const struct sigaction default_action = {.sa_handler = SIG_DFL};
    long process = SYSTEM_CALL(getpid), thread = SYSTEM_CALL(gettid);
    __sigaction(signal, &default_action, NULL);
    /* After sigsuspend or ppoll, the mask that comes back can be one that blocks it. */
    context->uc_sigmask.__val[0] &= ~(1UL << (signal - 1));
    if (!info || SYSTEM_CALL(rt_tgsigqueueinfo, process, thread, signal, info) < 0)
        SYSTEM_CALL(tgkill, process, thread, signal);
}

int crash_kill_own_process(int signal)
{
    long process = SYSTEM_CALL(getpid), thread = SYSTEM_CALL(gettid);
    sending_thread = thread;
    SYSTEM_CALL(kill, process, signal);
    /* If every thread blocks the signal, it stays pending and the program goes on. */
    for (int naps = 0; naps < NAPS_FOR_DELIVERY && !is_delivered; naps++)
        nap();
    sending_thread = 0;
    if (is_delivered) {
        kernel_signals only = {1UL << (signal - 1)};
        SYSTEM_CALL(rt_sigprocmask, SIG_UNBLOCK, only, NULL, sizeof only);
        SYSTEM_CALL(tgkill, process, thread, signal);
    }
    return 0;
}

static void let_sender_crash_first(long process, const siginfo_t *info)
{
    long sender = sending_thread;
    if (!sender || sender == SYSTEM_CALL(gettid) || info->si_code != SI_USER ||
        info->si_pid != process)
        return;
    is_delivered = true;
    for (int naps = 0; naps < NAPS_FOR_DYING && crashed_process != process; naps++)
        nap();
}

static void go_without_report(int signal, enum run_blind_reason reason)
{
    run_link_tell_blind(reason, NULL, -1);
    tell_loss(signal_name(signal), -EPERM);
}

/* Returns what crash_report does. */
static bool report_once(siginfo_t *info, void *context)
{
    long process = SYSTEM_CALL(getpid);
    if (__atomic_exchange_n(&crashed_process, process, __ATOMIC_SEQ_CST) == process) {
        wait_for_end(process);
        return false;
    }
    crashed_thread = SYSTEM_CALL(gettid);
    bool is_reported = sanitizer_has_reported(), on_real_kernel = false;
    if (!is_reported && process_is_private())
        go_without_report(info->si_signo, RUN_BLIND_PRIVATE);
    else if (!is_reported)
        on_real_kernel = crash_report(info, context);
    reported_process = process;
    return on_real_kernel;
}

/* Returns only if this machine has no instruction at hand for the signal. */
/* NOLINTBEGIN(clang-analyzer-core.NullDereference,clang-analyzer-core.DivideZero): on purpose */
static void fault_again(const siginfo_t *info)
{
    static volatile int zero;
    if (info->si_signo == SIGSEGV || info->si_signo == SIGBUS)
        (void)*(volatile const char *)info->si_addr;
    if (info->si_signo == SIGSEGV)
        *(volatile int *)(intptr_t)zero = 0;
#if NATIVE_X86_64
    if (info->si_signo == SIGFPE)
        zero = info->si_signo / zero;
    if (info->si_signo == SIGILL)
        __builtin_trap();
    if (info->si_signo == SIGTRAP)
        __asm__ volatile("int3");
#elif NATIVE_AARCH64
    if (info->si_signo == SIGILL)
        __asm__ volatile(".inst 0");
    if (info->si_signo == SIGTRAP)
        __builtin_trap();
#endif
}
/* NOLINTEND(clang-analyzer-core.NullDereference,clang-analyzer-core.DivideZero) */

/* The forbidden call is made again once the handler has returned, now with its signal blocked, for
 * which the kernel ends the process. A filter that forbids the return ends it in SIGSYS too. */
static void call_again_on_return(const siginfo_t *info, ucontext_t *context)
{
    context->uc_sigmask.__val[0] |= 1UL << (SIGSYS - 1);
#if NATIVE_X86_64
    context->uc_mcontext.gregs[REG_RAX] = info->si_syscall;
    context->uc_mcontext.gregs[REG_RIP] -= 2;
#elif NATIVE_AARCH64
    context->uc_mcontext.regs[8] = (unsigned)info->si_syscall;
    context->uc_mcontext.pc -= 4;
#endif
}

/* A handler of the program's may have sent the signal again, with its details, from elsewhere. */
static bool is_at_forbidden_call(const siginfo_t *info, const ucontext_t *context)
{
    uintptr_t registers[REGISTER_COUNT] = {0};
    (void)registers_of_context(context, registers);
    return info->si_signo == SIGSYS && info->si_code > 0 &&
           (uintptr_t)info->si_call_addr == registers[REGISTER_PC];
}

/* Even returning from a handler is a system call, which the filter may forbid. So the signal is
 * brought about again from here, in the way in which it first came. */
static void die_confined(int signal, siginfo_t *info, ucontext_t *context)
{
    if (!sanitizer_has_reported() && !crash_report_confined(info, context))
        go_without_report(signal, RUN_BLIND_CRASHED_CONFINED);
    if (is_at_forbidden_call(info, context)) {
        call_again_on_return(info, context);
        return;
    }
    if (info->si_code > 0)
        fault_again(info);
    if (!crash_handler_is_one_shot)
        __sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (info->si_code <= 0 || signal == SIGSYS) {
        long process = SYSTEM_CALL_ANYWAY(getpid), thread = SYSTEM_CALL_ANYWAY(gettid);
        SYSTEM_CALL_ANYWAY(tgkill, process, thread, signal);
    }
}

void crash_handle(int signal, siginfo_t *info, void *context)
{
    if (confinement_look()) {
        die_confined(signal, info, context);
        return;
    }
    long process = SYSTEM_CALL(getpid);
    /* The kernel drops what others send to a container's first process, if it has no handler. */
    if (process == 1 && info->si_code <= 0 && info->si_pid != 1)
        return;
    let_sender_crash_first(process, info);
    bool on_real_kernel = report_once(info, context);
    /* valgrind and qemu would take a signal with a fault's details for a fault of their own. */
    die_on_return(signal, on_real_kernel ? info : NULL, context);
}

static void look_for_abort(void *context)
{
    if (own_handler_is_in_abort(*(void **)context))
        *(void **)context = NULL;
}

void crash_after_abort_handler(siginfo_t *info, void *context)
{
    if (info->si_code != SI_TKILL)
        return;
    if (confinement_look()) {
        run_link_tell_blind(RUN_BLIND_CRASHED_CONFINED, NULL, -1);
        return;
    }
    /* The search takes more stack than the program may have given its handler. */
    void *unless_aborting = context;
    if (!isolate_run(look_for_abort, &unless_aborting, LOOK_SECONDS))
        look_for_abort(&unless_aborting);
    if (!unless_aborting)
        report_once(info, context);
}

/* Other threads run on during a report. Without this, one could exit with success meanwhile. */
static __attribute__((destructor)) void hold_exit(void)
{
    if (crashed_process && crashed_process == SYSTEM_CALL(getpid))
        wait_for_end(crashed_process);
}
