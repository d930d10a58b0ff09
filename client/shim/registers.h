/* What the unwinder knows of each architecture. Registers are in the order of DWARF's numbers. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#include "lib/raw/system_call.h"

#if NATIVE_X86_64

enum {
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_RETURN = 16,
    REGISTER_PC = 16,
    REGISTER_COUNT,
    CALL_SITE_STEP = 1,        /* as call_site moves a return address */
    CALL_PUSHES = 8,           /* bytes */
    SIGNAL_CONTEXT_OFFSET = 0, /* from the stack pointer, once a handler has returned */
};

/* mov $15, %rax; syscall */
#define SIGNAL_RETURN_CODE UINT64_C(0x0f0000000fc0c748)

/* Takes the registers that outlive a call. */
static inline __attribute__((always_inline)) void registers_here(uintptr_t *registers)
{
    __asm__ volatile("mov %%rbx, 24(%0); mov %%rbp, 48(%0); mov %%rsp, 56(%0);"
                     "mov %%r12, 96(%0); mov %%r13, 104(%0); mov %%r14, 112(%0);"
                     "mov %%r15, 120(%0); 1: lea 1b(%%rip), %%rax; mov %%rax, 128(%0)"
                     :
                     : "r"(registers)
                     : "rax", "memory");
}

/* Returns the address of the last fault. */
static inline uintptr_t registers_of_context(const ucontext_t *context, uintptr_t *registers)
{
    static const uint8_t places[REGISTER_COUNT] = {
        REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
        REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers[i] = (uintptr_t)context->uc_mcontext.gregs[places[i]];
    return (uintptr_t)context->uc_mcontext.gregs[REG_CR2];
}

static inline uintptr_t registers_plain_address(uintptr_t address)
{
    return address;
}

#elif NATIVE_AARCH64

enum {
    REGISTER_FP = 29,
    REGISTER_RETURN = 30,
    REGISTER_SP = 31,
    REGISTER_PC = 32,
    REGISTER_COUNT,
    CALL_SITE_STEP = 4,
    CALL_PUSHES = 0,
    SIGNAL_CONTEXT_OFFSET = sizeof(siginfo_t),
};

/* mov x8, #139; svc #0 */
#define SIGNAL_RETURN_CODE UINT64_C(0xd4000001d2801168)

static inline __attribute__((always_inline)) void registers_here(uintptr_t *registers)
{
    __asm__ volatile("stp x19, x20, [%0, 152]\n stp x21, x22, [%0, 168]\n"
                     "stp x23, x24, [%0, 184]\n stp x25, x26, [%0, 200]\n"
                     "stp x27, x28, [%0, 216]\n stp x29, x30, [%0, 232]\n"
                     "mov x9, sp\n adr x10, .\n stp x9, x10, [%0, 248]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
}

static inline uintptr_t registers_of_context(const ucontext_t *context, uintptr_t *registers)
{
    for (size_t i = 0; i < REGISTER_SP; i++)
        registers[i] = context->uc_mcontext.regs[i];
    registers[REGISTER_SP] = context->uc_mcontext.sp;
    registers[REGISTER_PC] = context->uc_mcontext.pc;
    return context->uc_mcontext.fault_address;
}

/* Strips pointer authentication, with an instruction that older processors take as a no-op. */
static inline uintptr_t registers_plain_address(uintptr_t address)
{
    register uintptr_t x30 __asm__("x30") = address;
    __asm__("hint 7" : "+r"(x30));
    return x30;
}

#else /* No registers are read, so a captured stack is empty and marked as truncated. */

enum {
    REGISTER_SP,
    REGISTER_FP,
    REGISTER_RETURN,
    REGISTER_PC,
    REGISTER_COUNT,
    CALL_SITE_STEP = 0,
    CALL_PUSHES = 0,
    SIGNAL_CONTEXT_OFFSET = 0,
};

#define SIGNAL_RETURN_CODE 0
#define registers_here(registers) ((void)(registers))
#define registers_of_context(context, registers) ((void)(context), (void)(registers), 0U)
#define registers_plain_address(address) (address)

#endif
