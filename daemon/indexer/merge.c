#include "daemon/indexer/merge.h"

#include "daemon/indexer/elf/listed_name.h"
#include "daemon/indexer/problems.h"
#include "lib/index/rows.h"

uint64_t merge_file(struct index_writer *writer, struct unit_tables *unit, uint32_t file)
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
    name->stored_plain = index_writer_add_string(writer, name->plain) ?: name->stored_text;
}

static void store_scope(struct index_writer *writer, struct unit_tables *unit,
                        const struct unit_scope *scope, const struct unit_name *name)
{
    index_writer_add(writer, TABLE_SCOPES,
                     &(struct record){{
                         [SCOPE_NAME] = name->stored_text,
                         [SCOPE_BARE_NAME] = row_zigzag(name->stored_plain - name->stored_text),
                         [SCOPE_PARENT_DISTANCE] = scope->parent_distance,
                         [SCOPE_FILE] = merge_file(writer, unit, scope->file),
                         [SCOPE_LINE] = scope->line,
                         [SCOPE_COLUMN] = scope->column,
                         [SCOPE_DISCRIMINATOR] = scope->discriminator,
                         [SCOPE_FUNCTION_LINE] = name->line,
                     }});
    if (!unit->starts.count)
        return;
    const struct unit_start *start = &unit->starts.items[scope - unit->scopes.items];
    index_writer_add(writer, TABLE_STARTS,
                     &(struct record){{
                         [START_FILE] = merge_file(writer, unit, start->file),
                         [START_ADDRESS] = start->address,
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
        [LOCAL_FILE] = merge_file(writer, unit, local->file),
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
    const char *chosen = naming_choose(naming, unit, function);
    bool is_alias =
        chosen && function->name && chosen != function->name && !strchr(function->name, '.');
    struct unit_name name = {.plain = function->plain_name ?: function->label ?: is_alias ? function->name : NULL, .line = function->line};
    store_name(writer, &name, chosen);
    store_scope(writer, unit, scopes, &name);
    for (size_t i = 1; i < function->scope_count; i++)
        store_call(writer, naming, unit, &scopes[i]);
    for (size_t i = 0; i < function->local_count; i++)
        store_local(writer, unit, &unit->locals.items[function->first_local + i], first);
    function->stored = (uint32_t)first + 1;
    return first;
}

static void store_piece(struct index_writer *writer, struct naming *naming,
                        const struct segment *segment)
{
    struct unit_tables *unit = naming->units->items[segment->unit];
    const struct unit_piece *piece = segment->piece;
    struct record record = {{[BLOCK_FILE_BASE] = merge_file(writer, unit, 1)}};
    if (segment_has_function(segment))
        record.columns[BLOCK_SCOPE_BASE] =
            store_function(writer, naming, unit, &unit->functions.items[piece->function]);
    for (size_t i = 0; i < piece->block_count; i++) {
        const struct unit_block *block = &unit->blocks.items[piece->first_block + i];
        uint64_t start = block->address > segment->start ? block->address : segment->start;
        uint64_t end = block->address + block->length;
        end = end < segment->end ? end : segment->end;
        if (start >= end)
            continue;
        struct bytes rows = {unit->rows.items + block->rows_offset, block->rows_size};
        record.columns[BLOCK_ADDRESS] = start;
        record.columns[BLOCK_LENGTH] = end - start;
        record.columns[BLOCK_SKIP] = start - block->address;
        record.columns[BLOCK_ROWS_OFFSET] = index_writer_add_rows(writer, rows);
        index_writer_add(writer, TABLE_BLOCKS, &record);
    }
}

/* A symbol is needed only if some of its code has no scope or no lines, or for its listed name. */
static void store_symbols(struct index_writer *writer, const segment_vector *segments,
                          const struct symbol_list *symbols)
{
    for (size_t i = 0, next = 0, hint = 0; i < symbols->flat.count; i++) {
        symbol_list_expect(symbols, &symbols->flat, i);
        const struct interval *range = &symbols->flat.items[i];
        while (next < segments->count && segments->items[next].end <= range->start)
            next++;
        const struct segment *covering = next < segments->count ? &segments->items[next] : NULL;
        bool is_covered =
            covering && covering->start <= range->start && range->end <= covering->end;
        if (is_covered && covering->is_unread)
            continue;
        const struct symbol *symbol = &symbols->symbols.items[range->owner];
        const struct symbol *listed = listed_name_find(symbols, symbol, &hint);
        if (!listed && is_covered && covering->piece && !covering->piece->lacks_lines &&
            range->end <= covering->piece->function_end)
            continue;
        struct record record = {{
            [FUNCTION_ADDRESS] = range->start,
            [FUNCTION_LENGTH] = range->end - range->start,
            [FUNCTION_NAME] =
                index_writer_add_symbol_name(writer, symbol->name, symbol->name_length),
        }};
        if (listed)
            record.columns[FUNCTION_LISTED_NAME] =
                1 + (listed == symbol
                         ? record.columns[FUNCTION_NAME]
                         : index_writer_add_symbol_name(writer, listed->name, listed->name_length));
        record.columns[FUNCTION_SYMBOL_FILE] = index_writer_add_string(writer, symbol->file);
        index_writer_add(writer, TABLE_FUNCTIONS, &record);
    }
}

static void store_flaws(struct index_writer *writer, const segment_vector *segments,
                        const unit_vector *units)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < segments->count; i++) {
        struct segment run = segments->items[i];
        if (run.is_unread || !unit_has_flaw(units->items[run.unit]))
            continue;
        for (const struct segment *next;
             i + 1 < segments->count && (next = &segments->items[i + 1])->start == run.end &&
             next->unit == run.unit && !next->is_unread;
             i++)
            run.end = next->end;
        buffer_clear(&text);
        problems_describe_units(&units->items[run.unit], 1, &text);
        index_writer_add(
            writer, TABLE_FLAWS,
            &(struct record){{
                [RANGE_ADDRESS] = run.start,
                [RANGE_LENGTH] = run.end - run.start,
                [RANGE_PROBLEM] = index_writer_add_string(writer, memory_text_of(&text)),
            }});
    }
}

/* gold points the debug info of a folded function at the copy that it kept. */
static void drop_folded(struct naming *naming, const segment_vector *segments)
{
    for (size_t i = 0; i < naming->units->count; i++) {
        const struct unit_tables *unit = naming->units->items[i];
        for (size_t j = 0; unit && j < unit->functions.count; j++) {
            const struct unit_function *function = &unit->functions.items[j];
            const struct segment *winner = segments_find(segments, function->entry);
            const struct unit_function *kept =
                winner && winner->unit != i ? segment_function(winner, naming->units) : NULL;
            if (kept && kept->name != function->name)
                naming_drop(naming, function);
        }
    }
}

void merge_code(struct index_writer *writer, const segment_vector *segments, struct naming *naming)
{
    if (naming->linker_can_fold && naming->has_all_units)
        drop_folded(naming, segments);
    for (size_t i = 0; i < segments->count; i++)
        if (segments->items[i].piece)
            store_piece(writer, naming, &segments->items[i]);
    store_symbols(writer, segments, naming->symbols);
    store_flaws(writer, segments, naming->units);
}
