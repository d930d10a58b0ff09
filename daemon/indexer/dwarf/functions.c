/* A unit's functions and the tree of inlined calls in each. */
#include "daemon/indexer/dwarf/decoder.h"
#include "daemon/indexer/dwarf/lists.h"

enum {
    GLOBAL_ENTRY_SIZE = 8, /* PowerPC code before a function's first row */
    COMPARED_ROWS = 32,    /* how many of a function's rows are compared with its declaration */
};

static void add_start(struct decoder *decoder, const struct die *die)
{
    struct unit_start start = {.file = intern_declared_file(&decoder->interner, die)};
    if (die->abbreviation->role != ROLE_INLINED_CALL ||
        !unit_address(die->unit, die_value(die, SLOT_LOW_PC), &start.address))
        start.address = 0;
    /* Scopes without code may have been taken back. */
    decoder->tables.starts.count = decoder->tables.scopes.count;
    *VECTOR_ADD(decoder->tables.starts) = start;
}

static void add_scope(struct decoder *decoder, const struct die *die, size_t parent)
{
    struct unit_tables *tables = &decoder->tables;
    if (decoder->input->with_starts)
        add_start(decoder, die);
    uint32_t distance = (uint32_t)(tables->scopes.count - parent);
    *VECTOR_ADD(tables->scopes) = (struct unit_scope){.parent_distance = distance};
    *VECTOR_ADD(decoder->scope_function) = (uint32_t)tables->functions.count;
}

/* Zig's own back end gives a call's line without its file, which is then that of the caller. */
static void describe_call(struct decoder *decoder, const struct die *call, const struct die *caller,
                          struct unit_scope *scope)
{
    scope->name = intern_callee(&decoder->interner, call);
    if (die_has(call, SLOT_CALL_FILE))
        scope->file = intern_file(&decoder->interner, call->unit, die_number(call, SLOT_CALL_FILE));
    else if (die_number(call, SLOT_CALL_LINE))
        scope->file = intern_declared_file(&decoder->interner, caller);
    scope->line = (uint32_t)die_number(call, SLOT_CALL_LINE);
    scope->column = (uint32_t)die_number(call, SLOT_CALL_COLUMN);
    scope->discriminator = (uint32_t)die_number(call, SLOT_DISCRIMINATOR);
}

/* Cuts the ranges from `first` on to those of the function. So no function says anything of
 * another's code, and one that is not wanted can be skipped. */
static void confine_call(struct decoder *decoder, size_t first)
{
    const interval_vector *function = &decoder->function_ranges;
    const struct interval *holder = function->items;
    for (size_t i = first; i < decoder->ranges.count; i++) {
        struct interval *range = &decoder->ranges.items[i];
        if (range->start < holder->start || range->start >= holder->end)
            holder = intervals_find(function, range->start) ?: holder;
        if (range->start < holder->start)
            range->end = range->start;
        else if (range->end > holder->end)
            range->end = range->start < holder->end ? holder->end : range->start;
    }
}

/* Adds the calls inside `caller`, whose outline entry is `around` and whose scope is `parent`. Each
 * gets a higher number than its caller, and so wins where their ranges overlap. Returns the first
 * entry outside it. */
static uint32_t add_calls(struct decoder *decoder, const struct die *caller, uint32_t around,
                          size_t parent, unsigned depth)
{
    struct unit *unit = caller->unit;
    const struct outline_entry *outline = unit->outline.items;
    struct unit_tables *tables = &decoder->tables;
    uint32_t i = around + 1;
    while (outline_is_still_in(unit, i, around)) {
        struct die call;
        if (outline[i].role != ROLE_INLINED_CALL) {
            i = outline_pass(unit, i);
            continue;
        }
        if (depth == INDEX_INLINE_DEPTH_MAX || !die_read(unit, outline[i].offset, &call)) {
            unit->damaged = true;
            return outline_pass(unit, around);
        }
        size_t scope = tables->scopes.count, range_count = decoder->ranges.count;
        add_scope(decoder, &call, parent);
        lists_add_ranges(&call, &decoder->input->code, scope, &decoder->ranges);
        confine_call(decoder, range_count);
        i = add_calls(decoder, &call, i, scope, depth + 1);
        if (decoder->ranges.count > range_count)
            describe_call(decoder, &call, caller, &tables->scopes.items[scope]);
        else
            tables->scopes.count = decoder->scope_function.count = scope;
    }
    return i;
}

static bool starts_row(struct line_table *lines, uint64_t address)
{
    const struct interval *range = intervals_find(&lines->flat, address);
    return range && line_table_row_at(lines, range, address)->address == address;
}

/* gold leaves the offsets within a discarded section, which can then look like live addresses. */
static bool was_discarded(struct decoder *decoder, uint64_t entry)
{
    struct line_table *lines = &decoder->lines;
    return entry < lines->discarded_end && !starts_row(lines, entry) &&
           !(decoder->input->has_global_entries && starts_row(lines, entry + GLOBAL_ENTRY_SIZE));
}

/* Sets `function_ranges` to those from `first` on, and says whether any is wanted. */
static bool take_function_ranges(struct decoder *decoder, size_t first)
{
    bool is_wanted = !decoder->wanted;
    decoder->function_ranges.count = 0;
    for (size_t i = first; i < decoder->ranges.count; i++) {
        struct interval range = *VECTOR_ADD(decoder->function_ranges) = decoder->ranges.items[i];
        is_wanted = is_wanted || intervals_touch(decoder->wanted, range.start, range.end);
    }
    if (is_wanted && decoder->function_ranges.count > 1)
        intervals_unite(&decoder->function_ranges, NULL);
    return is_wanted;
}

static void add_function(struct decoder *decoder, struct unit *unit, uint32_t number)
{
    struct unit_tables *tables = &decoder->tables;
    struct die die;
    if (!die_read(unit, unit->outline.items[number].offset, &die))
        return;
    size_t scope = tables->scopes.count, first_range = decoder->ranges.count;
    lists_add_ranges(&die, &decoder->input->code, scope, &decoder->ranges);
    if (decoder->ranges.count > first_range &&
        was_discarded(decoder, decoder->ranges.items[first_range].start))
        decoder->ranges.count = first_range;
    if (decoder->ranges.count == first_range) {
        const char *name = names_describe(&die, unit->language, NULL).text;
        if (name)
            *VECTOR_ADD(tables->dropped_names) = intern_text(&decoder->interner, name);
        return;
    }
    bool is_wanted = take_function_ranges(decoder, first_range);
    struct die_name name = is_wanted ? names_describe(&die, unit->language, &decoder->interner.text)
                                     : (struct die_name){0};
    struct unit_function function = {
        .entry = decoder->ranges.items[first_range].start,
        .name = intern_text(&decoder->interner, name.text),
        .plain_name = intern_text(&decoder->interner, name.plain),
        .label = intern_text(&decoder->interner, name.label),
        .line = is_wanted ? names_declared_line(&die) : 0,
        .first_scope = (uint32_t)scope,
        .first_local = (uint32_t)tables->locals.count,
        .is_skipped = !is_wanted,
    };
    add_scope(decoder, &die, scope);
    if (!function.is_skipped)
        add_calls(decoder, &die, number, scope, 1);
    if (!function.is_skipped && decoder->input->with_locals)
        decoder_add_locals(decoder, &die, number);
    function.scope_count = (uint32_t)(tables->scopes.count - scope);
    function.local_count = (uint32_t)tables->locals.count - function.first_local;
    *VECTOR_ADD(tables->functions) = function;
    *VECTOR_ADD(decoder->function_offset) = (uint32_t)die.offset;
}

/* How far the nearest of some rows lies below a function's declaration. */
static uint64_t distance_to_rows(struct decoder *decoder, struct unit *unit, size_t function,
                                 const struct row *rows, size_t count)
{
    struct die die, holder;
    if (!die_read(unit, decoder->function_offset.items[function], &die) ||
        !names_find_holder(&die, SLOT_DECL_LINE, &holder))
        return UINT64_MAX;
    uint64_t line = die_number(&holder, SLOT_DECL_LINE), least = UINT64_MAX;
    bool has_file = names_find_holder(&die, SLOT_DECL_FILE, &holder) && holder.unit == unit;
    for (size_t i = 0; i < count; i++) {
        bool in_other_file = has_file && die_number(&holder, SLOT_DECL_FILE) != rows[i].file;
        uint64_t distance = (uint64_t)in_other_file << 32 | (uint32_t)(rows[i].line - line);
        least = distance < least ? distance : least;
    }
    return least;
}

static void drop_function(struct decoder *decoder, struct unit_function *function)
{
    function->scope_count = 0;
    if (function->name)
        *VECTOR_ADD(decoder->tables.dropped_names) = function->name;
}

/* Of functions that were folded into one, keeps the one whose lines are there. A linker folds
 * whole sections, so those lines are one sequence. */
static void choose_among_folded(struct decoder *decoder, struct unit *unit,
                                const struct interval *folded, size_t count)
{
    struct line_table *table = &decoder->lines;
    const struct interval *lines = intervals_find(&table->flat, folded->start);
    size_t best = 0;
    uint64_t least = UINT64_MAX;
    for (size_t i = 0; lines && i < count; i++) {
        const struct row *rows = line_table_row_at(table, lines, folded->start);
        struct line_sequence sequence = table->sequences.items[lines->owner];
        if (table->rows.items[sequence.first_row].address == folded->start)
            rows = &table->rows.items[sequence.first_row];
        size_t left = (size_t)(table->rows.items + sequence.end_row - rows);
        uint64_t found = distance_to_rows(decoder, unit, folded[i].owner, rows,
                                          left < COMPARED_ROWS ? left : COMPARED_ROWS);
        if (found < least) {
            least = found;
            best = i;
        }
    }
    for (size_t i = 0; i < count; i++)
        if (i != best)
            drop_function(decoder, &decoder->tables.functions.items[folded[i].owner]);
}

static void drop_folded(struct decoder *decoder, struct unit *unit)
{
    const struct unit_function *functions = decoder->tables.functions.items;
    interval_vector *entries = &decoder->flat;
    entries->count = 0;
    for (size_t i = 0; i < decoder->tables.functions.count; i++)
        intervals_add(entries, functions[i].entry, functions[i].entry, i);
    intervals_sort(entries);
    for (size_t first = 0, end = 0; first < entries->count; first = end) {
        while (end < entries->count && entries->items[end].start == entries->items[first].start)
            end++;
        if (end - first > 1)
            choose_among_folded(decoder, unit, &entries->items[first], end - first);
    }
}

/* Adds to `decoder->flat` the first or the other parts of the functions that gold may have left. */
static void list_low_parts(struct decoder *decoder, bool first_parts)
{
    for (size_t i = 0; i < decoder->ranges.count; i++) {
        struct interval range = decoder->ranges.items[i];
        uint32_t number = decoder->scope_function.items[range.owner];
        const struct unit_function *function = &decoder->tables.functions.items[number];
        if (range.start < decoder->lines.discarded_end && range.owner == function->first_scope &&
            (range.start == function->entry) == first_parts && !was_discarded(decoder, range.start))
            intervals_add(&decoder->flat, range.start, range.end, number);
    }
}

/* A discarded function can start at a live row by chance. It then starts inside a live function. */
static void drop_overlapping(struct decoder *decoder)
{
    interval_vector *parts = &decoder->flat;
    parts->count = 0;
    list_low_parts(decoder, false);
    list_low_parts(decoder, true);
    intervals_sort(parts);
    uint64_t reach = 0;
    for (size_t i = 0; i < parts->count; i++) {
        struct interval part = parts->items[i];
        struct unit_function *function = &decoder->tables.functions.items[part.owner];
        if (!function->scope_count)
            continue;
        if (part.start >= reach)
            reach = part.end;
        else if (part.start == function->entry)
            drop_function(decoder, function);
    }
}

static void empty_dropped_ranges(struct decoder *decoder)
{
    const struct unit_function *functions = decoder->tables.functions.items;
    for (size_t i = 0; i < decoder->ranges.count; i++) {
        struct interval *range = &decoder->ranges.items[i];
        if (!functions[decoder->scope_function.items[range->owner]].scope_count)
            range->end = range->start;
    }
}

/* What stays is the wanted code, with the rest of each function that reaches into it. */
static void narrow_extent(struct decoder *decoder)
{
    AUTO_INTERVALS interval_vector kept = {0};
    const interval_vector *wanted = decoder->wanted;
    for (size_t i = 0, next = 0; i < decoder->extent.count; i++) {
        struct interval claim = decoder->extent.items[i];
        size_t before = intervals_count_before(wanted, claim.start);
        next = before > next + 1 ? before - 1 : next;
        for (; next < wanted->count && wanted->items[next].start < claim.end; next++)
            *VECTOR_ADD(kept) = wanted->items[next];
    }
    for (size_t i = 0; i < decoder->flat.count; i++) {
        struct interval range = decoder->flat.items[i];
        uint32_t number = decoder->scope_function.items[range.owner];
        if (!decoder->tables.functions.items[number].is_skipped)
            *VECTOR_ADD(kept) = range;
    }
    intervals_unite(&kept, NULL);
    intervals_append(&decoder->tables.skipped, &decoder->extent);
    intervals_unite(&decoder->tables.skipped, &kept);
    intervals_unite(&decoder->extent, &decoder->tables.skipped);
}

void decoder_add_functions(struct decoder *decoder, struct unit *unit)
{
    decoder->ranges.count = decoder->scope_function.count = decoder->function_offset.count = 0;
    /* An assembler writes a DIE for every alias, which says no more than the symbols do. */
    for (size_t i = 0; i < unit->outline.count && unit->language != DW_LANG_Mips_Assembler; i++)
        if (unit->outline.items[i].role == ROLE_FUNCTION)
            add_function(decoder, unit, (uint32_t)i);
    drop_folded(decoder, unit);
    if (decoder->lines.discarded_end)
        drop_overlapping(decoder);
    empty_dropped_ranges(decoder);
    intervals_flatten(&decoder->ranges, &decoder->flat);
    if (decoder->wanted)
        narrow_extent(decoder);
}
