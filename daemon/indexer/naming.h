/* Choosing a function's name from what DWARF and the symbols at its entry say. */
#pragma once

#include "daemon/indexer/dwarf/unit_tables.h"
#include "daemon/indexer/elf/symbol_table.h"
#include "lib/base/table.h"

/* The caller sets the first group, and leaves the rest zero. */
struct naming {
    const struct symbol_list *symbols;
    const unit_vector *units;
    bool has_all_units;
    bool linker_can_fold;

    size_t position; /* in `symbols`, of those at the entry of the function in hand */
    /* The names of functions that own no address, gathered on first need: of all units, and of the
     * latest unit that was asked for. */
    struct table dropped, dropped_in_unit;
    bool has_dropped;
    const struct unit_tables *latest;
    struct buffer text;
};

void naming_deinit(struct naming *naming);

/* `name` without what a compiler adds to a copy, such as ".isra.0". Valid until the next call. */
const char *naming_trim(struct naming *naming, const char *name, bool is_symbol);

/* Valid until the next call. NULL if neither has a name. Can set `name_is_uncertain`. */
const char *naming_choose(struct naming *naming, const struct unit_tables *unit,
                          struct unit_function *function);

/* Says that the function has lost its address to another, so its name is not an alias. */
void naming_drop(struct naming *naming, const struct unit_function *function);
