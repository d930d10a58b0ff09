/* Splitting x86-64 code into instructions. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    X86_SIZE_MAX = 16,
    X86_ESCAPED = 0x100, /* added to an opcode that follows 0x0f */
    X86_VECTOR = 0x200,  /* stands for all opcodes of the later maps */
    X86_SP = 4,
    X86_BP = 5,
    X86_RIP = 16,
    X86_NO_REGISTER = 17,
};

struct x86_instruction {
    unsigned size, opcode;
    bool is_wide; /* it works on 64 bits */
    bool is_in_memory;
    /* The two operands of a ModRM byte. `base` is also a register that is named in the opcode, and
     * is X86_NO_REGISTER for an address with an index. */
    unsigned other, base;
    int64_t displacement, immediate;
};

/* False for what is not an instruction of a program's. */
bool x86_decode(const uint8_t code[X86_SIZE_MAX], struct x86_instruction *instruction);
