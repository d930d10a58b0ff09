/* Joining a unit's lines and scopes, which each divide the addresses in their own way. */
#include "daemon/indexer/dwarf/decoder.h"

struct encoder {
    struct decoder *decoder;
    struct unit *unit;
    struct unit_piece *piece; /* the last, or NULL */
    struct unit_block *block; /* the last, or NULL if the next row starts one */
    unsigned row_count;       /* in that block */
    struct row previous;
    const struct row *row; /* the last that was used of the current sequence, or NULL */
    uint64_t dwarf_file;   /* the latest file, as DWARF numbers it, and as the unit does */
    uint32_t file;
};

static void end_block(struct encoder *encoder, uint64_t address)
{
    struct unit_block *block = encoder->block;
    if (block) {
        block->length = address - block->address;
        block->rows_size = (uint32_t)encoder->decoder->tables.rows.count - block->rows_offset;
    }
    encoder->block = NULL;
}

static void start_block(struct encoder *encoder, uint64_t address)
{
    struct unit_tables *tables = &encoder->decoder->tables;
    end_block(encoder, address);
    encoder->block = VECTOR_ADD(tables->blocks);
    *encoder->block =
        (struct unit_block){.address = address, .rows_offset = (uint32_t)tables->rows.count};
    encoder->piece->block_count++;
    encoder->row_count = 0;
    encoder->previous = (struct row){.address = address};
    VECTOR_RESERVE(tables->rows, ROWS_PER_BLOCK * ROW_SIZE_MAX);
}

__attribute__((always_inline)) static inline void add_row(struct encoder *encoder,
                                                          const struct row *row)
{
    const struct row *previous = &encoder->previous;
    if (encoder->block && row->line == previous->line && row->column == previous->column &&
        row->file == previous->file && row->scope == previous->scope &&
        row->discriminator == previous->discriminator)
        return;
    if (!encoder->block || encoder->row_count == ROWS_PER_BLOCK)
        start_block(encoder, row->address);
    struct unit_tables *tables = &encoder->decoder->tables;
    uint8_t *end = row_encode(tables->rows.items + tables->rows.count, previous, row);
    tables->rows.count = (size_t)(end - tables->rows.items);
    encoder->previous = *row;
    encoder->row_count++;
}

/* Makes the last piece reach over a span, or starts one there. */
static void cover(struct encoder *encoder, uint64_t start, uint64_t end, uint32_t function)
{
    struct unit_tables *tables = &encoder->decoder->tables;
    struct unit_piece *piece = encoder->piece;
    if (!piece || piece->end != start ||
        (function != NO_FUNCTION &&
         (function != piece->function || piece->function_end != start))) {
        if (piece)
            end_block(encoder, piece->end);
        piece = encoder->piece = VECTOR_ADD(tables->pieces);
        *piece = (struct unit_piece){.start = start,
                                     .function_end = start,
                                     .function = function,
                                     .first_block = (uint32_t)tables->blocks.count};
    }
    piece->end = end;
    if (function != NO_FUNCTION)
        piece->function_end = end;
}

/* Adds the rows of a span that lies in one scope. `row` is at or before its start, and the last
 * row used is returned. */
static const struct row *add_rows(struct encoder *encoder, const struct row *row,
                                  const struct row *last, struct interval span)
{
    while (row < last && row[1].address <= span.start)
        row++;
    for (uint64_t address = span.start;; address = (++row)->address) {
        if (row->file != encoder->dwarf_file) {
            encoder->dwarf_file = row->file;
            encoder->file = intern_file(&encoder->decoder->interner, encoder->unit, row->file);
        }
        struct row joined = {.address = address, .scope = span.owner, .file = encoder->file};
        if (joined.file) {
            joined.line = row->line;
            joined.column = row->column;
            joined.discriminator = row->discriminator;
        } else {
            encoder->piece->lacks_lines = true;
        }
        add_row(encoder, &joined);
        if (row == last || row[1].address >= span.end)
            return row;
    }
}

static const struct interval *interval_or_end(const interval_vector *intervals, size_t number)
{
    static const struct interval end = {UINT64_MAX, UINT64_MAX, 0};
    return number < intervals->count ? &intervals->items[number] : &end;
}

static uint64_t lesser(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* A unit describes only the code that it claims, so that others need not be read for an address.
 * If it claims everything, its ranges still limit the `bare_lines`, which lie in no function, of a
 * sequence that starts in them: a row reaches to the next, over any function between them that has
 * no debug info. Cuts `span` short where the answer would change. */
static bool is_claimed(const struct decoder *decoder, const struct interval *bare_lines,
                       struct interval *span, size_t *hint)
{
    const interval_vector *extent = &decoder->extent;
    if (decoder->claims_everything && (!bare_lines || !intervals_find(extent, bare_lines->start)))
        return true;
    const struct interval *holder = intervals_find_from(extent, span->start, hint);
    span->end = lesser(span->end, holder ? holder->end : interval_or_end(extent, *hint)->start);
    return holder;
}

/* Adds a span in `lines` and `scope`, of which one may be NULL. */
static void add_span(struct encoder *encoder, struct interval span, const struct interval *lines,
                     const struct interval *scope)
{
    struct decoder *decoder = encoder->decoder;
    struct line_table *table = &decoder->lines;
    uint32_t function = scope ? decoder->scope_function.items[scope->owner] : NO_FUNCTION;
    if (scope)
        span.owner = scope->owner - decoder->tables.functions.items[function].first_scope + 1;
    cover(encoder, span.start, span.end, function);
    if (lines) {
        const struct row *row = encoder->row ?: line_table_row_at(table, lines, span.start);
        const struct row *last =
            &table->rows.items[table->sequences.items[lines->owner].end_row - 1];
        encoder->row = add_rows(encoder, row, last, span);
    } else {
        encoder->piece->lacks_lines = true;
        add_row(encoder, &(struct row){.address = span.start, .scope = span.owner});
    }
}

void decoder_add_pieces(struct decoder *decoder, struct unit *unit)
{
    struct encoder encoder = {.decoder = decoder, .unit = unit, .dwarf_file = UINT64_MAX};
    const struct line_table *table = &decoder->lines;
    uint64_t at = 0;
    for (size_t l = 0, s = 0, hint = 0; l < table->flat.count || s < decoder->flat.count;) {
        const struct interval *lines = interval_or_end(&table->flat, l);
        const struct interval *scope = interval_or_end(&decoder->flat, s);
        uint64_t next = lesser(lines->start, scope->start);
        struct interval span = {.start = next > at ? next : at};
        bool has_lines = lines->start <= span.start, has_scope = scope->start <= span.start;
        span.end =
            lesser(has_lines ? lines->end : lines->start, has_scope ? scope->end : scope->start);
        if (is_claimed(decoder, has_scope ? NULL : lines, &span, &hint))
            add_span(&encoder, span, has_lines ? lines : NULL, has_scope ? scope : NULL);
        at = span.end;
        if (lines->end == at) {
            l++;
            encoder.row = NULL;
        }
        s += scope->end == at;
    }
    if (encoder.piece)
        end_block(&encoder, encoder.piece->end);
}
