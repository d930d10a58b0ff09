#include "client/preload/crash/own_handler.h"

#include <pthread.h>

#include "client/preload/common/next.h"
#include "client/shim/frame_rules.h"
#include "client/shim/symd.h"
#include "client/shim/unwind.h"
#include "lib/raw/startup.h"

#define BIT(signal) (1UL << ((signal) - 1))

enum {
    FAULTS_KEPT = 31, /* threads share these places, and the later fault stays */
    CALLS_INSIDE_ABORT = 5,
};

static STARTUP_LARGE struct noted_fault {
    uintptr_t pc, stack_pointer;
    struct fatal_signal signal;
} noted_faults[FAULTS_KEPT];

static struct noted_fault place_of(const ucontext_t *context)
{
    uintptr_t registers[REGISTER_COUNT] = {0};
    (void)registers_of_context(context, registers);
    return (struct noted_fault){.pc = registers[REGISTER_PC],
                                .stack_pointer = registers[REGISTER_SP]};
}

void own_handler_note_fault(const siginfo_t *info, const ucontext_t *context)
{
    struct noted_fault fault = place_of(context);
    fault.signal = (struct fatal_signal){
        .number = info->si_signo, .code = info->si_code, .address = (uintptr_t)info->si_addr};
    if (signal_is_fault(&fault.signal))
        noted_faults[pthread_self() % FAULTS_KEPT] = fault;
}

const struct fatal_signal *own_handler_recall(const ucontext_t *context)
{
    const struct noted_fault *fault = &noted_faults[pthread_self() % FAULTS_KEPT];
    struct noted_fault here = place_of(context);
    return fault->pc == here.pc && fault->stack_pointer == here.stack_pointer ? &fault->signal
                                                                              : NULL;
}

bool own_handler_is_in_abort(const ucontext_t *context)
{
    struct unwinder unwinder = {0};
    unwind_start_at(&unwinder, context);
    struct frame_rules rules;
    enum frame_kind kind;
    for (int i = 0; i < CALLS_INSIDE_ABORT && unwind_step(&unwinder, &kind) == UNWIND_MOVED; i++)
        if (frame_rules_find(unwinder.registers[REGISTER_PC] - 1, &rules) &&
            rules.function == (uintptr_t)next_definition("abort", false))
            return true;
    return false;
}

/* A handler of any signal can call abort, and the kernel does not record which it was called for.
 * But it saves the number of a trap, a thread's own abort is a tgkill, and by default a signal is
 * blocked during its handler. */
static bool is_of_fault(const ucontext_t *saved, const ucontext_t *inside, int thread)
{
    const unsigned long faults = BIT(SIGSEGV) | BIT(SIGBUS) | BIT(SIGILL) | BIT(SIGFPE);
    unsigned long blocked = inside->uc_sigmask.__val[0] & ~saved->uc_sigmask.__val[0];
    const uint8_t *arguments = architecture_of(native_machine())->call_arguments;
    uintptr_t registers[REGISTER_COUNT];
    (void)registers_of_context(saved, registers);
#if NATIVE_X86_64
    if (saved->uc_mcontext.gregs[REG_TRAPNO])
        return true;
#endif
    return (blocked && !(blocked & ~faults)) ||
           (registers[arguments[1]] == (uintptr_t)thread && registers[arguments[2]] == SIGABRT);
}

const ucontext_t *own_handler_find_fault(const struct fatal_signal *signal,
                                         const ucontext_t *context, int thread)
{
    struct unwinder unwinder = {0};
    unwind_start_at(&unwinder, context);
    if (!signal_is_raised(signal) || !architecture_of(native_machine()))
        return NULL;
    const ucontext_t *fault = NULL;
    enum frame_kind kind;
    for (int i = 0; i < SYMD_CAPTURE_MAX && unwind_step(&unwinder, &kind) == UNWIND_MOVED; i++) {
        if (unwinder.context == (fault ?: context))
            continue;
        /* Nothing but its own handler has a reason to raise the signal of a fault. */
        bool is_raised_again = !fault && signal->number != SIGABRT;
        if (!is_raised_again && !is_of_fault(unwinder.context, fault ?: context, thread))
            break;
        fault = unwinder.context;
    }
    return fault;
}
