/* Putting units and symbols into one index, in an order that depends on nothing but their contents.
 */
#pragma once

#include "daemon/indexer/naming.h"
#include "daemon/indexer/segments.h"
#include "lib/index/writer.h"

/* Adds the lines, scopes, locals, function symbols and flaws. */
void merge_code(struct index_writer *writer, const segment_vector *segments, struct naming *naming);

/* Of the variables in DWARF it takes those that start in `wanted`, or all if that is NULL. */
void merge_variables(struct index_writer *writer, const unit_vector *units,
                     const struct symbol_list *symbols, const interval_vector *wanted);

/* The index's number for one of the unit's files. They are stored together, on first use. */
uint64_t merge_file(struct index_writer *writer, struct unit_tables *unit, uint32_t file);

/* Stores all symbols by name. */
void merge_names(struct index_writer *writer, const struct symbol_table *table);
void merge_sections(struct index_writer *writer, struct image *image);
