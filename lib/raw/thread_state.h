/* A thread's registers. Async-signal-safe. */
#pragma once

#include "lib/raw/phrase.h"

enum {
    THREAD_REGISTERS_MAX = 33,
    THREAD_KERNEL_WORDS_MAX = 34,
    THREAD_REGISTERS_TEXT_SIZE = THREAD_REGISTERS_MAX * sizeof " x30=0x0123456789abcdef",
};

#define THREAD_NO_CALL UINT64_MAX

/* Registers go by their numbers in DWARF. The pc is the last. */
struct architecture {
    uint16_t machine;
    uint8_t register_count, kernel_word_count;
    uint8_t stack_pointer;
    uint8_t link_register; /* 0 if a call pushes its return address */
    uint8_t call_number, call_arguments[3];
    uint16_t futex_call, restart_call;
    uint8_t kernel_places[THREAD_REGISTERS_MAX];
    char names[THREAD_REGISTERS_MAX][4];
};

struct thread_state {
    uint64_t registers[THREAD_REGISTERS_MAX];
    uint64_t call;   /* the system call that it may be in, or THREAD_NO_CALL */
    bool is_in_call; /* false if that is not certain */
};

/* NULL for an ELF machine whose threads cannot be walked. */
const struct architecture *architecture_of(uint16_t machine);

/* Adds "rax=0x0 rdx=0x1f" and so on. */
void thread_state_describe(const struct architecture *architecture,
                           const struct thread_state *state, struct phrase *text);
