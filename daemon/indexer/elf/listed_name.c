#include "daemon/indexer/elf/listed_name.h"

#include <string.h>

/* The variants of a constructor or destructor read the same once they are demangled. */
static bool reads_alike(const struct symbol *a, const struct symbol *b)
{
    if (a->name_length != b->name_length)
        return false;
    for (size_t i = 0; i < a->name_length; i++)
        if (a->name[i] != b->name[i] && !(i && a->name[0] == '_' && strchr("CD", a->name[i - 1])))
            return false;
    return true;
}

const struct symbol *listed_name_find(const struct symbol_list *list, const struct symbol *owner,
                                      size_t *hint)
{
    const struct symbol *last = NULL;
    bool has_alias = false;
    size_t position = intervals_count_from(&list->by_address, owner->address, hint);
    for (const struct symbol *symbol;
         (symbol = symbol_list_next_at(list, owner->address, &position));) {
        if (!symbol->is_listed)
            continue;
        has_alias |= last && !reads_alike(symbol, last);
        if (!last || symbol->size > last->size || (symbol->size == last->size && symbol > last))
            last = symbol;
    }
    return last && (has_alias || last->has_suffix) ? last : NULL;
}
