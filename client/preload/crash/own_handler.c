#include "client/preload/crash/own_handler.h"

#include "client/shim/symd.h"
#include "client/shim/unwind.h"

#define BIT(signal) (1UL << ((signal) - 1))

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
