/* The name that llvm-symbolizer gives to code: of the symbols at its function's address, the last
 * in the module's own table. clang's sanitizers print that name, and match suppressions against it.
 */
#pragma once

#include "daemon/indexer/elf/symbol_list.h"

/* That symbol for the code of `owner`, if the function's usual name may be another: it has aliases,
 * or is a copy such as "f.cold". Otherwise NULL. `hint` is that of intervals_count_from. */
const struct symbol *listed_name_find(const struct symbol_list *list, const struct symbol *owner,
                                      size_t *hint);
