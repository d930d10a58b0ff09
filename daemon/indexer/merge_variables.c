/* A variable is named by its symbol, and DWARF adds where it is defined. */
#include "daemon/indexer/merge.h"

/* A variable, and the unit that has it. */
struct unit_item {
    struct unit_tables *unit;
    size_t number;
};

struct item_list {
    VECTOR(struct unit_item) items;
    interval_vector ranges; /* the owner is a number in `items` */
};

static void list_add(struct item_list *list, uint64_t address, struct unit_item item)
{
    intervals_add(&list->ranges, address, address, list->items.count);
    *VECTOR_ADD(list->items) = item;
}

static void list_deinit(struct item_list *list)
{
    free(list->items.items);
    free(list->ranges.items);
}

static const struct unit_variable *variable_of(struct unit_item item)
{
    return &item.unit->variables.items[item.number];
}

/* The definition at a symbol's address: of several, one whose name the symbol has in it. */
static const struct unit_item *find_definition(const struct item_list *defined,
                                               const struct symbol *symbol, size_t *hint)
{
    const struct unit_item *first = NULL;
    const interval_vector *ranges = &defined->ranges;
    for (size_t i = intervals_count_from(ranges, symbol->address, hint);
         i < ranges->count && ranges->items[i].start == symbol->address; i++) {
        const struct unit_item *item = &defined->items.items[ranges->items[i].owner];
        const char *name = variable_of(*item)->name;
        if (!first && (i + 1 == ranges->count || ranges->items[i + 1].start != symbol->address))
            return item;
        if (name && strstr(symbol->name, name))
            return item;
        first = first ? first : item;
    }
    return first;
}

/* The symbols, and in their gaps the variables that only DWARF knows. */
static void list_variables(const struct item_list *defined, const struct symbol_list *symbols,
                           struct symbol_list *only_defined, interval_vector *flat)
{
    for (size_t i = 0, hint = 0; i < defined->ranges.count; i++) {
        const struct unit_variable *variable =
            variable_of(defined->items.items[defined->ranges.items[i].owner]);
        if (intervals_find_from(&symbols->flat, variable->address, &hint) || !variable->name ||
            !*variable->name)
            continue;
        intervals_add(&only_defined->by_address, variable->address, variable->address,
                      only_defined->symbols.count);
        *VECTOR_ADD(only_defined->symbols) =
            (struct symbol){.name = variable->name,
                            .name_length = (uint32_t)strlen(variable->name),
                            .address = variable->address,
                            .size = variable->size};
    }
    symbol_list_flatten(only_defined, false);
    interval_vector *both = &only_defined->flat;
    for (size_t i = 0; i < symbols->flat.count; i++) {
        const struct interval *range = &symbols->flat.items[i];
        intervals_add(both, range->start, range->end, only_defined->symbols.count + range->owner);
    }
    intervals_flatten(both, flat);
}

static bool has_own_symbol(const struct symbol_list *symbols, const struct unit_variable *variable)
{
    size_t position = intervals_count_before(&symbols->by_address, variable->address);
    for (const struct symbol *symbol;
         variable->name && (symbol = symbol_list_next_at(symbols, variable->address, &position));)
        if (strstr(symbol->name, variable->name))
            return true;
    return false;
}

void merge_variables(struct index_writer *writer, const unit_vector *units,
                     const struct symbol_list *symbols, const interval_vector *wanted)
{
    struct item_list defined = {0};
    for (size_t i = 0; i < units->count; i++) {
        struct unit_tables *unit = units->items[i];
        for (size_t j = 0; unit && j < unit->variables.count; j++) {
            const struct unit_variable *variable = &unit->variables.items[j];
            if ((!wanted || intervals_find(wanted, variable->address)) &&
                (!unit->has_false_variables || has_own_symbol(symbols, variable)))
                list_add(&defined, variable->address, (struct unit_item){unit, j});
        }
    }
    intervals_sort(&defined.ranges);
    struct symbol_list only_defined = {0};
    interval_vector flat = {0};
    list_variables(&defined, symbols, &only_defined, &flat);

    uint64_t symbols_end = 0;
    for (size_t i = 0, hint = 0; i < flat.count; i++) {
        size_t owner = flat.items[i].owner, extra = only_defined.symbols.count;
        const struct symbol *symbol = owner < extra ? &only_defined.symbols.items[owner]
                                                    : &symbols->symbols.items[owner - extra];
        /* One that only DWARF knows does not go on after a symbol. */
        if (owner >= extra)
            symbols_end = flat.items[i].end;
        else if (symbol->address < symbols_end)
            continue;
        struct record record = {{
            [VARIABLE_ADDRESS] = flat.items[i].start,
            [VARIABLE_OFFSET] = flat.items[i].start - symbol->address,
            [VARIABLE_SIZE] = symbol->size,
            [VARIABLE_NAME] = index_writer_add_string(writer, symbol->name),
        }};
        const struct unit_item *definition = find_definition(&defined, symbol, &hint);
        if (definition) {
            const struct unit_variable *variable = variable_of(*definition);
            record.columns[VARIABLE_FILE] = merge_file(writer, definition->unit, variable->file);
            record.columns[VARIABLE_LINE] = variable->line;
        }
        index_writer_add(writer, TABLE_VARIABLES, &record);
    }
    free(flat.items);
    symbol_list_deinit(&only_defined);
    list_deinit(&defined);
}
