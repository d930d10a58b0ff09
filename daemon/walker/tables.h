/* Unwind tables, which libdw reads: .eh_frame, and .debug_frame in a module or its debug file. */
#pragma once

#include "daemon/walker/modules.h"

/* The rules at an address of the process, or NULL. The caller frees them. */
Dwarf_Frame *tables_find(struct walked_module *module, uint64_t address);

enum table_result {
    TABLE_MOVED,
    TABLE_OUTERMOST,
    TABLE_LOST,
};

struct table_step {
    const struct architecture *architecture;
    memory_reader *read;
    void *context;
    const uint64_t *registers;
    /* The results. */
    uint64_t caller[THREAD_REGISTERS_MAX];
    uint64_t return_slot; /* where the return address was saved, or 0 */
};

enum table_result tables_follow(Dwarf_Frame *rules, struct table_step *step);
