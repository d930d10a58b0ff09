/* Reads, from a loaded module's .eh_frame, how to get from a function to its caller. */
#pragma once

#include "client/shim/registers.h"
#include "proto/cursor.h"

enum rule_kind {
    RULE_SAME = 0,
    RULE_UNDEFINED,
    RULE_OFFSET,     /* the frame's address plus `operand` */
    RULE_REGISTER,   /* the register whose number is `operand` */
    RULE_EXPRESSION, /* the DWARF expression of `size` bytes at `operand` */
};

struct rule {
    uint8_t kind;
    bool in_memory; /* the result is where the value is saved, not the value */
    uint32_t size;
    uintptr_t operand;
};

struct frame_rules {
    uintptr_t function; /* where it starts */
    struct rule frame;  /* DWARF's canonical frame address */
    uintptr_t frame_offset;
    struct rule registers[REGISTER_COUNT];
    uint8_t return_register;
    bool is_signal_frame;
};

/* False if no table covers `pc`, or if it uses something unknown. */
bool frame_rules_find(uintptr_t pc, struct frame_rules *rules);

/* Reads a number in one of .eh_frame's encodings. */
uintptr_t frame_rules_read(struct cursor *cursor, uint8_t encoding);
