/* Putting units and symbols into one index, in an order that depends on nothing but their contents.
 */
#pragma once

#include "daemon/index/writer.h"
#include "daemon/indexer/symbol_table.h"
#include "daemon/indexer/workers.h"

/* Adds the lines, scopes, locals and function symbols. Returns whether there were any lines. */
bool merge_code(struct index_writer *writer, const unit_vector *units,
                const struct symbol_list *symbols);

void merge_variables(struct index_writer *writer, const unit_vector *units,
                     const struct symbol_list *symbols);
