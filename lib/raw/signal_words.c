#include "lib/raw/signal_words.h"

#include <signal.h>

#include "proto/crash_notes.h"

enum {
    NEAR_STACK_POINTER = 64 * 1024
};

static const struct cause {
    uint8_t signal, code;
    char text[46];
} causes[] = {
    {SIGSEGV, SEGV_MAPERR, "the address is not mapped"},
    {SIGSEGV, SEGV_ACCERR, "the mapping does not permit the access"},
    {SIGSEGV, SEGV_PKUERR, "a protection key forbids the access"},
    {SIGSEGV, SI_KERNEL, "a protection fault; the address is not known"},
    {SIGBUS, BUS_ADRALN, "the address is misaligned"},
    {SIGBUS, BUS_ADRERR, "no file or memory backs the address"},
    {SIGBUS, BUS_MCEERR_AR, "a hardware memory error"},
    {SIGILL, ILL_ILLOPC, "an illegal instruction"},
    {SIGILL, ILL_ILLOPN, "an illegal instruction"},
    {SIGILL, ILL_PRVOPC, "a privileged instruction"},
    {SIGFPE, FPE_INTDIV, "integer division by zero, or its overflow"},
    {SIGFPE, FPE_INTOVF, "integer overflow"},
    {SIGFPE, FPE_FLTDIV, "floating-point division by zero"},
    {SIGFPE, FPE_FLTOVF, "floating-point overflow"},
    {SIGFPE, FPE_FLTUND, "floating-point underflow"},
    {SIGFPE, FPE_FLTRES, "an inexact floating-point result"},
    {SIGFPE, FPE_FLTINV, "an invalid floating-point operation"},
};

const char *signal_name(int number)
{
    static const char names[][8] = {
        [SIGSEGV] = "SIGSEGV", [SIGBUS] = "SIGBUS",   [SIGILL] = "SIGILL",   [SIGFPE] = "SIGFPE",
        [SIGABRT] = "SIGABRT", [SIGQUIT] = "SIGQUIT", [SIGTRAP] = "SIGTRAP", [SIGSYS] = "SIGSYS",
        [SIGXCPU] = "SIGXCPU", [SIGXFSZ] = "SIGXFSZ"};
    return (size_t)number < sizeof names / sizeof *names && *names[number] ? names[number] : NULL;
}

const char *signal_kind(int number)
{
    const char *name = signal_name(number);
    return name ? phrase_after(name, "SIG") : NULL;
}

void signal_add_title(const struct fatal_signal *signal, struct phrase *title)
{
    phrase_add(title, signal_kind(signal->number));
    if (signal_is_fault(signal) && signal->number == SIGTRAP) {
        phrase_add(title, " at a breakpoint");
    } else if (signal_is_fault(signal) && signal->number == SIGSYS) {
        phrase_add(title, " at a forbidden system call");
    } else if (signal_is_fault(signal)) {
        phrase_add(title, " on unknown address 0x");
        phrase_add_number(title, signal->address, 16, 12);
    } else if (signal_is_raised(signal)) {
        phrase_add(title, " raised by the program");
    } else {
        phrase_add(title, SENT_BY_PROCESS);
        phrase_add_number(title, (uint32_t)signal->sender, 10, 0);
    }
}

const char *signal_cause(const struct fatal_signal *signal, const struct architecture *architecture,
                         const struct thread_state *state)
{
    if (signal->number == SIGSEGV && signal_is_fault(signal) && signal->code != SI_KERNEL &&
        architecture) {
        uint64_t stack_pointer = state->registers[architecture->stack_pointer];
        if (signal->address == state->registers[architecture->register_count - 1])
            return "a jump to an address that holds no code";
        if (signal->address - stack_pointer + NEAR_STACK_POINTER < 2UL * NEAR_STACK_POINTER)
            return "the address is near the stack pointer: probably a stack overflow";
    }
    for (size_t i = 0; i < sizeof causes / sizeof *causes; i++)
        if (causes[i].signal == signal->number && causes[i].code == signal->code)
            return causes[i].text;
    return NULL;
}

void signal_add_handler_note(uint64_t fault_pc, struct phrase *text)
{
    phrase_add(text, HANDLER_NOTE_START);
    phrase_add_number(text, fault_pc, 16, 0);
}
