#include "lib/raw/thread_state.h"

#include <elf.h>

static const struct architecture architectures[] = {
    {.machine = EM_X86_64,
     .register_count = 17,
     .kernel_word_count = 27,
     .stack_pointer = 7,
     .call_number = 0,
     .call_arguments = {5, 4, 1},
     .futex_call = 202,
     .restart_call = 219,
     .kernel_places = {10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16},
     .names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9", "r10", "r11",
               "r12", "r13", "r14", "r15", "rip"}},
    {.machine = EM_AARCH64,
     .register_count = 33,
     .kernel_word_count = 34,
     .stack_pointer = 31,
     .link_register = 30,
     .call_number = 8,
     .call_arguments = {0, 1, 2},
     .futex_call = 98,
     .restart_call = 128,
     .kernel_places = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15, 16,
                       17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31, 32},
     .names = {"x0",  "x1",  "x2",  "x3",  "x4",  "x5",  "x6",  "x7",  "x8",  "x9",  "x10",
               "x11", "x12", "x13", "x14", "x15", "x16", "x17", "x18", "x19", "x20", "x21",
               "x22", "x23", "x24", "x25", "x26", "x27", "x28", "x29", "x30", "sp",  "pc"}},
};

const struct architecture *architecture_of(uint16_t machine)
{
    for (size_t i = 0; i < sizeof architectures / sizeof *architectures; i++)
        if (architectures[i].machine == machine)
            return &architectures[i];
    return NULL;
}

void thread_state_describe(const struct architecture *architecture,
                           const struct thread_state *state, struct phrase *text)
{
    for (size_t i = 0; i < architecture->register_count; i++) {
        phrase_add(text, i ? " " : "");
        phrase_add(text, architecture->names[i]);
        phrase_add(text, "=0x");
        phrase_add_number(text, state->registers[i], 16, 0);
    }
}
