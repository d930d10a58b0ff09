/* From a symbol's name to its address. */
#include "lib/symbols/symbols.h"

int symbols_find_address(struct symbols *symbols, const char *name, uint64_t *address)
{
    struct index *index = symbols_index(symbols);
    struct index_symbol first, second;
    int found = index ? index_find_symbol(index, name, 0, &first) : 0;
    if (found <= 0)
        return found;
    if ((found = index_find_symbol(index, name, 1, &second)) < 0)
        return found;
    if (found && second.is_exported == first.is_exported)
        return 0;
    *address = first.address;
    return 1;
}
