/* Naming a place inside a variable, from DWARF's types. */
#pragma once

#include <elfutils/libdw.h>

#include "lib/base/buffer.h"

/* Appends the variable's name and the way to the member or element at `offset`, as in source:
 * "pool.slots[3].lock". It goes as far as is certain. Appends nothing if that is no further than
 * the variable itself. */
void member_describe(Dwarf_Die *variable, uint64_t offset, struct buffer *out);
