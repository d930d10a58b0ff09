/* The operations on two numbers that unwind tables use. */
#pragma once

#include <dwarf.h>
#include <stdbool.h>
#include <stdint.h>

/* Puts the result in `left`. False for any other operation. */
static inline bool dwarf_arithmetic_apply(uint8_t operation, uintptr_t *left, uintptr_t right)
{
    if (operation == DW_OP_plus)
        *left += right;
    else if (operation == DW_OP_minus)
        *left -= right;
    else if (operation == DW_OP_mul)
        *left *= right;
    else if (operation == DW_OP_and)
        *left &= right;
    else if (operation == DW_OP_shl && right < 8 * sizeof right)
        *left <<= right;
    else if (operation == DW_OP_ge)
        *left = (intptr_t)*left >= (intptr_t)right;
    else
        return false;
    return true;
}
