/* The table of functions that Go's runtime reads, which a stripped program still has. Its layout is
 * that of Go 1.18 and later. */
#pragma once

#include "daemon/walker/modules.h"

struct go_place {
    const char *function;
    uint64_t start;   /* of the function */
    const char *file; /* NULL in inlined code, whose position is of another function */
    uint32_t line;
    uint64_t frame_size; /* from the stack pointer to where it was on entry */
};

/* False if the module has no such table, or no function at this address of the process. */
bool go_table_find(struct walked_module *module, uint64_t address, struct go_place *place);
