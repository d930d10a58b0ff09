/* What the hooks do at each event in a sanitized process. Each leaves errno alone. */
#pragma once

#include "proto/wire.h"

/* `caller` is an address in the runtime that calls. */
struct hooks {
    bool (*symbolize)(uintptr_t caller, enum wire_query_kind kind, const char *module,
                      uint64_t offset, char *out, size_t capacity);
    void (*set_query_flag)(enum wire_query_flag flag, bool on);
    void (*on_print)(uintptr_t caller, const char *text);
};

extern const struct hooks hooks;

/* The preload's table. A program that was linked with the hooks and also has the preload uses this
 * one, so that there is one state. The number changes with struct hooks. */
extern const struct hooks *const symd_preloaded_hooks_2
    __attribute__((weak, visibility("default")));

/* The module at this address has been loaded, and its constructors are about to run. */
void hooks_on_load(uintptr_t address);

/* The process is about to open this file for writing. */
void hooks_before_create(const char *path);
