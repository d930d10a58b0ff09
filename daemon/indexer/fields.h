/* The members and elements at some addresses, for an index of the kind INDEX_OF_FIELDS. */
#pragma once

#include "daemon/indexer/module.h"
#include "lib/index/writer.h"

/* Adds a range of coverage for each address, and a variable of one byte for each that has a field,
 * whose name that is. */
void fields_add(struct index_writer *writer, struct module *module, const uint64_t *addresses,
                size_t count);
