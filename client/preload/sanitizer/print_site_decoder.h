/* The few instructions of an architecture that print_site.c must know. No function reads outside
 * the bytes that it is given. */
#pragma once

#include "proto/wire.h"

/* A call, and the instruction before it that copies a register into the first argument. */
struct decoded_call {
    const uint8_t *start; /* of that copy */
    const uint8_t *call;
    uintptr_t target; /* 0 if the call is indirect */
};

struct decoder {
    /* The next place in `part` that loads a variable and tests it for null, or NULL. */
    const uint8_t *(*find_tested_load)(struct cursor part, uintptr_t *variable);
    /* Reads the call that ends where `before` ends. */
    bool (*read_last_call)(struct bytes before, struct decoded_call *call);
    /* The first variable whose address the code puts in the first argument, or 0. */
    uintptr_t (*find_passed_variable)(struct bytes code);
    /* Counts the stores of a pointer in a variable, and gives the last such variable. */
    size_t (*count_stores)(struct bytes code, uintptr_t *variable);
    /* Writes `size` bytes that call `function`, and leave its result in the first argument. */
    void (*put_call)(struct wire_writer *writer, uintptr_t function, size_t size);
    bool (*is_our_call)(const uint8_t *code);
};

extern const struct decoder decoder_x86_64, decoder_aarch64;
