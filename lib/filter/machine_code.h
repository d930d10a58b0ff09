/* A few bytes of a module's code, read where its index says that they lie. Nothing of the file is
 * parsed here. Addresses are link-time addresses. */
#pragma once

#include "lib/filter/finder.h"

enum code_finding {
    CODE_UNKNOWN, /* the file has no code, or the calls of its machine are not known */
    CODE_OUTSIDE,
    CODE_AFTER_CALL,
    CODE_SIGNAL_RETURN, /* a signal handler returns here */
    CODE_OWN_ADDRESS,   /* the instruction before takes this address, as a sanitizer's do */
    CODE_OTHER,
};

enum {
    INSTRUCTION_SIZE_MAX = 8 /* of a branch */
};

struct branch {
    bool is_indirect;
    uint64_t target; /* of a direct one; otherwise 0 */
};

/* What lies outside the code reads as zeros. False if the file has no code, or has changed. */
bool machine_code_read(struct found_module *module, uint64_t address, uint8_t *bytes, size_t size);

static inline bool machine_code_has(const struct found_module *module, uint64_t address)
{
    return address >= module->info.code_start && address < module->info.code_end;
}

/* What lies at a supposed return address. */
enum code_finding machine_code_examine(struct found_module *module, uint64_t address);

/* The call or jump that these bytes would be, if an instruction started with them at `address`. */
struct branch machine_code_branch(const struct found_module *module, uint64_t address,
                                  const uint8_t bytes[INSTRUCTION_SIZE_MAX]);

/* Where the direct call before a return address goes, or 0. */
uint64_t machine_code_called(struct found_module *module, uint64_t return_address);
