/* The ELF symbols of a module, gathered from all of its files. */
#pragma once

#include "daemon/indexer/elf/build_request.h"
#include "daemon/indexer/elf/image.h"
#include "daemon/indexer/elf/symbol_list.h"

struct symbol_table {
    struct symbol_list functions, variables;
    struct arena arena;
    bool has_full_table; /* there was more than the dynamic symbols */
    bool has_symbols;
};

/* Reads .symtab and .dynsym of `module`, .symtab of `debug_file`, which may be closed, and failing
 * those MiniDebugInfo. Names point into the images. Unless `wanted` is NULL, it takes only the
 * symbols that matter to those sorted, disjoint ranges: those that touch one, and the function and
 * the variable before each. The lists are then right only within the ranges. */
void symbol_table_init(struct symbol_table *table, struct image *module, struct image *debug_file,
                       const interval_vector *wanted, const struct build_request *request);
void symbol_table_deinit(struct symbol_table *table);
