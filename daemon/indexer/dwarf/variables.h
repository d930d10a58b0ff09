/* Where a variable lies. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"

/* Accepts an address, with or without an offset. Anything longer is thread-local, or a value. */
bool variable_find_address(const struct die *die, uint64_t offset_max, uint64_t *address);
