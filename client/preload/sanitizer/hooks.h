/* What the hooks do at each event in a sanitized process. Each leaves errno alone. */
#pragma once

#include <sys/types.h>

#include "proto/wire.h"

/* `caller` is an address in the runtime that calls. */
struct hooks {
    bool (*symbolize)(uintptr_t caller, enum wire_query_kind kind, const char *module,
                      uint64_t offset, char *out, size_t capacity);
    void (*set_query_flag)(enum wire_query_flag flag, bool on);
    void (*on_print)(uintptr_t caller, const char *text);
    void (*on_undefined_report)(uintptr_t caller);
};

extern const struct hooks hooks;

/* The preload's table. A program that was linked with the hooks and also has the preload uses this
 * one, so that there is one state. The number changes with struct hooks. */
extern const struct hooks *const symd_preloaded_hooks_1
    __attribute__((weak, visibility("default")));

/* Starts the hooks ahead of their constructor, if the runtime has started. */
void hooks_start_early(void);

/* The process is about to end without its destructors. */
void hooks_before_exit(void);

/* The exit handlers of the module at this address are about to run. */
void hooks_before_finalize(uintptr_t address);

/* The program is about to close or replace the descriptors from `first` to `last`. */
void hooks_before_close(unsigned first, unsigned last);

/* The program is about to take a descriptor. */
void hooks_before_open(void);

/* The program is about to set a limit. `soft` is the address that it passed, which may be bad, of
 * a number of `size` bytes. */
void hooks_before_limit(pid_t pid, int resource, uintptr_t soft, size_t size);

/* The process may be about to lose its way to the run's folder, or its means to write there. */
void hooks_before_confinement(void);
