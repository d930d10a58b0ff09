#include "daemon/indexer/merge.h"

#include "daemon/indexer/naming.h"

/* A piece or a variable, and the unit that has it. */
struct unit_item {
    struct unit_tables *unit;
    size_t number;
};

struct item_list {
    VECTOR(struct unit_item) items;
    interval_vector ranges; /* the owner is a number in `items` */
};

static void list_add(struct item_list *list, uint64_t start, uint64_t end, struct unit_item item)
{
    intervals_add(&list->ranges, start, end, list->items.count);
    *VECTOR_ADD(list->items) = item;
}

static void list_deinit(struct item_list *list)
{
    free(list->items.items);
    free(list->ranges.items);
}

/* The index's number for one of the unit's files. They are stored together, on first use. */
static uint64_t store_file(struct index_writer *writer, struct unit_tables *unit, uint32_t file)
{
    if (!file || !unit->files.count)
        return 0;
    if (!unit->stored_files) {
        unit->stored_files = (uint32_t)writer->tables[TABLE_FILES].count;
        for (size_t i = 0; i < unit->files.count; i++) {
            struct unit_file *stored = &unit->files.items[i];
            index_writer_add(writer, TABLE_FILES,
                             &(struct record){{
                                 [FILE_PATH] = index_writer_add_string(writer, stored->path),
                                 [FILE_DIRECTORY_LENGTH] = stored->directory_length,
                             }});
        }
    }
    return unit->stored_files + (uint64_t)file - 1;
}

static void store_name(struct index_writer *writer, struct unit_name *name, const char *text)
{
    name->stored_text = index_writer_add_string(writer, text);
    name->stored_plain = index_writer_add_string(writer, name->plain);
    if (name->stored_plain == name->stored_text)
        name->stored_plain = 0;
}

static void store_scope(struct index_writer *writer, struct unit_tables *unit,
                        const struct unit_scope *scope, const struct unit_name *name)
{
    index_writer_add(writer, TABLE_SCOPES,
                     &(struct record){{
                         [SCOPE_NAME] = name->stored_text,
                         [SCOPE_BARE_NAME] = name->stored_plain,
                         [SCOPE_PARENT_DISTANCE] = scope->parent_distance,
                         [SCOPE_FILE] = store_file(writer, unit, scope->file),
                         [SCOPE_LINE] = scope->line,
                         [SCOPE_COLUMN] = scope->column,
                         [SCOPE_DISCRIMINATOR] = scope->discriminator,
                     }});
}

static void store_call(struct index_writer *writer, struct naming *naming, struct unit_tables *unit,
                       const struct unit_scope *call)
{
    struct unit_name *name =
        call->name ? &unit->names.items[call->name - 1] : &(struct unit_name){0};
    if (!name->stored_text)
        store_name(writer, name, naming_trim(naming, name->text, false));
    store_scope(writer, unit, call, name);
}

static void store_local(struct index_writer *writer, struct unit_tables *unit,
                        const struct unit_local *local, uint64_t scope)
{
    struct record record = {{
        [LOCAL_SCOPE] = scope,
        [LOCAL_FILE] = store_file(writer, unit, local->file),
        [LOCAL_LINE] = local->line,
        [LOCAL_FLAGS] = local->flags,
        [LOCAL_FRAME_OFFSET] = local->frame_offset,
        [LOCAL_SIZE] = local->size,
        [LOCAL_TAG_OFFSET] = local->tag_offset,
    }};
    record.columns[LOCAL_FUNCTION] = index_writer_add_string(writer, local->function);
    record.columns[LOCAL_NAME] = index_writer_add_string(writer, local->name);
    index_writer_add(writer, TABLE_LOCALS, &record);
}

/* Returns the function's first scope in the index. */
static uint64_t store_function(struct index_writer *writer, struct naming *naming,
                               struct unit_tables *unit, struct unit_function *function)
{
    if (function->stored)
        return function->stored - 1;
    uint64_t first = writer->tables[TABLE_SCOPES].count;
    const struct unit_scope *scopes = &unit->scopes.items[function->first_scope];
    struct unit_name name = {.plain = function->plain_name};
    store_name(writer, &name, naming_choose(naming, function));
    store_scope(writer, unit, scopes, &name);
    for (size_t i = 1; i < function->scope_count; i++)
        store_call(writer, naming, unit, &scopes[i]);
    for (size_t i = 0; i < function->local_count; i++)
        store_local(writer, unit, &unit->locals.items[function->first_local + i], first);
    function->stored = (uint32_t)first + 1;
    return first;
}

static const struct unit_piece *piece_of(const struct item_list *pieces,
                                         const struct interval *range)
{
    struct unit_item item = pieces->items.items[range->owner];
    return &item.unit->pieces.items[item.number];
}

static struct unit_function *function_of(const struct item_list *pieces,
                                         const struct interval *range)
{
    uint32_t number = piece_of(pieces, range)->function;
    struct unit_tables *unit = pieces->items.items[range->owner].unit;
    return number == NO_FUNCTION ? NULL : &unit->functions.items[number];
}

/* Several units describe an address if its function is inline or was folded. Linkers keep the first
 * copy, so that one wins, unless it has only lines. Leaves the winners, disjoint and sorted. */
static void settle_overlaps(struct item_list *pieces, struct naming *naming)
{
    intervals_sort(&pieces->ranges);
    struct interval *ranges = pieces->ranges.items;
    size_t kept = 0;
    for (size_t i = 0; i < pieces->ranges.count; i++) {
        struct interval *last = kept ? &ranges[kept - 1] : NULL;
        if (last && ranges[i].start < last->end) {
            const struct unit_function *function = function_of(pieces, &ranges[i]);
            if (!function)
                continue;
            if (ranges[i].start < piece_of(pieces, last)->function_end) {
                const char *winner = function_of(pieces, last)->name;
                if (function->name != winner)
                    naming_drop(naming, function);
                continue;
            }
            last->end = ranges[i].start;
            kept -= last->start == last->end;
        }
        ranges[kept++] = ranges[i];
    }
    pieces->ranges.count = kept;
}

static void store_piece(struct index_writer *writer, struct naming *naming,
                        const struct item_list *pieces, const struct interval *range)
{
    struct unit_tables *unit = pieces->items.items[range->owner].unit;
    const struct unit_piece *piece = piece_of(pieces, range);
    struct unit_function *function = function_of(pieces, range);
    struct record record = {{[BLOCK_FILE_BASE] = store_file(writer, unit, 1)}};
    if (function)
        record.columns[BLOCK_SCOPE_BASE] = store_function(writer, naming, unit, function);
    for (size_t i = 0; i < piece->block_count; i++) {
        const struct unit_block *block = &unit->blocks.items[piece->first_block + i];
        if (block->address >= range->end)
            break;
        uint64_t room = range->end - block->address;
        struct bytes rows = {unit->rows.items + block->rows_offset, block->rows_size};
        record.columns[BLOCK_ADDRESS] = block->address;
        record.columns[BLOCK_LENGTH] = block->length < room ? block->length : room;
        record.columns[BLOCK_ROWS_OFFSET] = index_writer_add_rows(writer, rows);
        index_writer_add(writer, TABLE_BLOCKS, &record);
    }
}

/* A symbol is needed only if some of its code has no scope or no lines. */
static void store_symbols(struct index_writer *writer, const struct item_list *pieces,
                          const struct symbol_list *symbols)
{
    for (size_t i = 0, hint = 0; i < symbols->flat.count; i++) {
        symbol_list_expect(symbols, &symbols->flat, i);
        const struct interval *range = &symbols->flat.items[i];
        const struct interval *covering = intervals_find_from(&pieces->ranges, range->start, &hint);
        const struct unit_piece *piece = covering ? piece_of(pieces, covering) : NULL;
        if (piece && range->end <= piece->function_end && !piece->lacks_lines)
            continue;
        const struct symbol *symbol = &symbols->symbols.items[range->owner];
        struct record record = {{
            [FUNCTION_ADDRESS] = range->start,
            [FUNCTION_LENGTH] = range->end - range->start,
            [FUNCTION_NAME] =
                index_writer_add_symbol_name(writer, symbol->name, symbol->name_length),
        }};
        record.columns[FUNCTION_SYMBOL_FILE] = index_writer_add_string(writer, symbol->file);
        index_writer_add(writer, TABLE_FUNCTIONS, &record);
    }
}

bool merge_code(struct index_writer *writer, const unit_vector *units,
                const struct symbol_list *symbols)
{
    struct item_list pieces = {0};
    for (size_t i = 0; i < units->count; i++) {
        struct unit_tables *unit = units->items[i];
        for (size_t j = 0; unit && j < unit->pieces.count; j++)
            list_add(&pieces, unit->pieces.items[j].start, unit->pieces.items[j].end,
                     (struct unit_item){unit, j});
    }
    struct naming naming = {.symbols = symbols, .units = units};
    settle_overlaps(&pieces, &naming);
    for (size_t i = 0; i < pieces.ranges.count; i++)
        store_piece(writer, &naming, &pieces, &pieces.ranges.items[i]);
    store_symbols(writer, &pieces, symbols);
    bool has_lines = writer->tables[TABLE_FILES].count > 1;
    naming_deinit(&naming);
    list_deinit(&pieces);
    return has_lines;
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
                     const struct symbol_list *symbols)
{
    struct item_list defined = {0};
    for (size_t i = 0; i < units->count; i++) {
        struct unit_tables *unit = units->items[i];
        for (size_t j = 0; unit && j < unit->variables.count; j++)
            if (!unit->has_false_variables || has_own_symbol(symbols, &unit->variables.items[j]))
                list_add(&defined, unit->variables.items[j].address, 0,
                         (struct unit_item){unit, j});
    }
    intervals_sort(&defined.ranges);
    struct symbol_list only_defined = {0};
    interval_vector flat = {0};
    list_variables(&defined, symbols, &only_defined, &flat);

    for (size_t i = 0, hint = 0; i < flat.count; i++) {
        size_t owner = flat.items[i].owner, extra = only_defined.symbols.count;
        const struct symbol *symbol = owner < extra ? &only_defined.symbols.items[owner]
                                                    : &symbols->symbols.items[owner - extra];
        struct record record = {{
            [VARIABLE_ADDRESS] = flat.items[i].start,
            [VARIABLE_OFFSET] = flat.items[i].start - symbol->address,
            [VARIABLE_SIZE] = symbol->size,
            [VARIABLE_NAME] = index_writer_add_string(writer, symbol->name),
        }};
        const struct unit_item *definition = find_definition(&defined, symbol, &hint);
        if (definition) {
            const struct unit_variable *variable = variable_of(*definition);
            record.columns[VARIABLE_FILE] = store_file(writer, definition->unit, variable->file);
            record.columns[VARIABLE_LINE] = variable->line;
        }
        index_writer_add(writer, TABLE_VARIABLES, &record);
    }
    free(flat.items);
    symbol_list_deinit(&only_defined);
    list_deinit(&defined);
}
