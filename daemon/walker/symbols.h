/* The few symbols that a walk needs. The names in a report come from the daemon. */
#pragma once

#include "daemon/walker/modules.h"

/* `name` is "" and `address` is 0 if there is none. Addresses are those of the process. */
struct symbol {
    const char *name;
    uint64_t address;
};

struct symbol symbols_function_at(struct walked_module *module, uint64_t address);

/* The address of what the module defines under this name, or 0. */
uint64_t symbols_address_of(struct walked_module *module, const char *name);
