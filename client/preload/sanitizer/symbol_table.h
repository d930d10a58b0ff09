/* The symbol table of an ELF file of this process's class, for a runtime that exports nothing. */
#pragma once

#include <link.h>

#include "proto/cursor.h"

/* The first defined symbol of this type whose name starts with `prefix`, or NULL. `file` is aligned
 * as a mapping is, and may be damaged. The result points into it. */
const ElfW(Sym) * symbol_table_find(struct bytes file, unsigned type, const char *prefix);
