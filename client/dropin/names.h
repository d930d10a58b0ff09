/* What a request can name in place of an address: symbols and sections. */
#pragma once

#include "lib/local/local_cache.h"

#define NO_SUCH_SYMBOL "error: no function or variable is named '%s'"

/* An address at which no module has anything. */
#define NO_ADDRESS UINT64_MAX

/* The address of symbol `number` of those that have this name, which may also be a demangled one,
 * with or without its parameters. False after the last. */
bool names_find_symbol(struct local_module *module, const char *name, size_t number,
                       uint64_t *address);

/* Sets `section`, but for its name. */
bool names_find_section(struct local_module *module, const char *name,
                        struct index_section *section);

/* An address as it is printed: in a relocatable file, the offset in its section. */
uint64_t names_shown_address(const struct local_module *module, uint64_t address);
