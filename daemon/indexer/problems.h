/* Saying why a module lacks names or lines. Each adds its sentences to `out`, with semicolons. */
#pragma once

#include "daemon/indexer/elf/symbol_table.h"
#include "daemon/indexer/module.h"

void problems_describe_module(const struct module *module, const struct symbol_table *symbols,
                              bool has_lines, struct buffer *out);

/* Any of `units` may be NULL. */
void problems_describe_units(struct unit_tables *const *units, size_t count, struct buffer *out);
