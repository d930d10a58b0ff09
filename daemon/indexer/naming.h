/* Choosing a function's name from what DWARF and the symbols at its entry say. */
#pragma once

#include "daemon/indexer/symbol_table.h"
#include "daemon/indexer/workers.h"

struct naming {
    const struct symbol_list *symbols;
    const unit_vector *units;
    size_t position; /* in `symbols`, of those at the entry of the function in hand */
    /* The names of other functions than those that own an address, gathered on first need. */
    struct table dropped;
    bool has_dropped;
    struct buffer text;
};

void naming_deinit(struct naming *naming);

/* `name` without what a compiler adds to a copy, such as ".isra.0". Valid until the next call. */
const char *naming_trim(struct naming *naming, const char *name, bool is_symbol);

/* Valid until the next call. NULL if neither has a name. */
const char *naming_choose(struct naming *naming, const struct unit_function *function);

/* Says that the function has lost its address to another, so its name is not an alias. */
void naming_drop(struct naming *naming, const struct unit_function *function);
