/* The symbol table of an ELF file of this process's class, for a runtime that exports nothing. */
#pragma once

#include <link.h>

#include "lib/raw/module.h"

/* The first defined symbol of this type whose name starts with `prefix`, or NULL. `file` is aligned
 * as a mapping is, and may be damaged. The result points into it. */
const ElfW(Sym) * symbol_table_find(struct bytes file, unsigned type, const char *prefix);

/* Maps the module's file, which the caller unmaps. Empty if it is out of reach. */
struct bytes symbol_table_map_file(struct loaded_module module);

/* Finds such a symbol in the module's file. Its value is 0 if there is none. */
ElfW(Sym) symbol_table_look_up(struct loaded_module module, unsigned type, const char *prefix);
