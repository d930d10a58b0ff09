#include "client/preload/common/stack_switch.h"

#include "lib/raw/system_call.h"

/* The frame pointer keeps the old stack's place, for the return and for the unwind table. */
#if NATIVE_X86_64
#define BODY                                                                                       \
    "endbr64\n push %rbp\n mov %rsp, %rbp\n .cfi_def_cfa 6, 16\n .cfi_offset 6, -16\n"             \
    "mov %rdx, %rsp\n mov %rdi, %rax\n mov %rsi, %rdi\n call *%rax\n"                              \
    "leave\n .cfi_def_cfa 7, 8\n ret\n"
#elif NATIVE_AARCH64
#define BODY                                                                                       \
    "hint 34\n stp x29, x30, [sp, -16]!\n mov x29, sp\n"                                           \
    ".cfi_def_cfa 29, 16\n .cfi_offset 29, -16\n .cfi_offset 30, -8\n"                             \
    "mov sp, x2\n mov x16, x0\n mov x0, x1\n blr x16\n"                                            \
    "mov sp, x29\n ldp x29, x30, [sp], 16\n"                                                       \
    ".cfi_def_cfa 31, 0\n .cfi_restore 29\n .cfi_restore 30\n ret\n"
#endif

#ifdef BODY
__asm__(".pushsection .text\n .balign 16\n .globl stack_switch\n .hidden stack_switch\n"
        ".type stack_switch, %function\n stack_switch:\n .cfi_startproc\n" BODY
        ".cfi_endproc\n .size stack_switch, . - stack_switch\n .popsection");
#else
void stack_switch(void (*function)(void *argument), void *argument, void *top)
{
    (void)top;
    function(argument);
}
#endif
