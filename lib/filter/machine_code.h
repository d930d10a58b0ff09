/* A few bytes of a module's code, read where its index says that they lie. Nothing of the file is
 * parsed here. Addresses are link-time addresses. */
#pragma once

#include "lib/filter/finder.h"

struct machine_code {
    int fd; /* negative if there is no code to read */
    const struct index_info *info;
};

enum code_finding {
    CODE_UNKNOWN, /* the file has no code, or the calls of its machine are not known */
    CODE_OUTSIDE,
    CODE_AFTER_CALL,
    CODE_SIGNAL_RETURN, /* a signal handler returns here */
    CODE_OWN_ADDRESS,   /* the instruction before takes this address, as a sanitizer's do */
    CODE_OTHER,
};

/* False if the module's file has changed since it was found. */
bool machine_code_open(const struct found_module *module, struct machine_code *code);
void machine_code_close(struct machine_code *code);

/* What lies at a supposed return address. */
enum code_finding machine_code_examine(const struct machine_code *code, uint64_t address);

/* How many of the bytes differ from those at `address`. Those outside the code are not compared. */
size_t machine_code_compare(const struct machine_code *code, uint64_t address, struct bytes bytes);

/* The address of a direct call to `target` that is near `address` and not before `first`, or 0. */
uint64_t machine_code_find_call(const struct machine_code *code, uint64_t address, uint64_t first,
                                uint64_t target);
