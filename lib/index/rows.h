/* The rows of a block, each stored as its difference from the one before.
 *
 *     2 bytes  from the lowest bit: 3 ROW_ flags, then short fields for the advance of the
 *              address (5 bits), the advance of the line (2) and the column (6)
 *     varints  the advance, the change of line and the column, each if its field is all ones
 *     varints  the file, the change of scope and the discriminator, each if it is flagged
 *
 * Changes are zigzag-coded. Before the first row the address is the block's, and all else is 0. */
#pragma once

#include "lib/index/varint.h"

struct row {
    uint64_t address;
    uint32_t file, line, column, discriminator, scope;
};

enum {
    ROWS_PER_BLOCK = 32,
    ROW_SIZE_MAX = 2 + 6 * VARINT_SIZE_MAX,
    ROW_NEW_FILE = 1,
    ROW_NEW_SCOPE = 2,
    ROW_HAS_DISCRIMINATOR = 4,
    ROW_ADVANCE_SHIFT = 3,
    ROW_LINE_SHIFT = 8,
    ROW_COLUMN_SHIFT = 10,
    ROW_LONG_ADVANCE = 31,
    ROW_LONG_LINE = 3,
    ROW_LONG_COLUMN = 63,
};

static inline uint32_t row_zigzag(uint32_t change)
{
    return change << 1 ^ -(change >> 31);
}

static inline uint32_t row_unzigzag(uint64_t code)
{
    return (uint32_t)(code >> 1 ^ -(code & 1));
}

static inline unsigned row_field(uint64_t value, unsigned all_ones)
{
    return value < all_ones ? (unsigned)value : all_ones;
}

/* Writes at most ROW_SIZE_MAX bytes, and returns their end. */
__attribute__((always_inline)) static inline uint8_t *
row_encode(uint8_t *out, const struct row *previous, const struct row *row)
{
    uint64_t advance = row->address - previous->address;
    unsigned flags = (row->file != previous->file ? ROW_NEW_FILE : 0U) |
                     (row->scope != previous->scope ? ROW_NEW_SCOPE : 0U) |
                     (row->discriminator ? ROW_HAS_DISCRIMINATOR : 0U);
    uint32_t line_change = row->line - previous->line;
    unsigned head = flags | row_field(advance, ROW_LONG_ADVANCE) << ROW_ADVANCE_SHIFT |
                    row_field(line_change, ROW_LONG_LINE) << ROW_LINE_SHIFT |
                    row_field(row->column, ROW_LONG_COLUMN) << ROW_COLUMN_SHIFT;
    *out++ = (uint8_t)head;
    *out++ = (uint8_t)(head >> 8);
    if (advance >= ROW_LONG_ADVANCE)
        out = varint_put(out, advance);
    if (line_change >= ROW_LONG_LINE)
        out = varint_put(out, row_zigzag(line_change));
    if (row->column >= ROW_LONG_COLUMN)
        out = varint_put(out, row->column);
    if (flags & ROW_NEW_FILE)
        out = varint_put(out, row->file);
    if (flags & ROW_NEW_SCOPE)
        out = varint_put(out, row_zigzag(row->scope - previous->scope));
    if (flags & ROW_HAS_DISCRIMINATOR)
        out = varint_put(out, row->discriminator);
    return out;
}

/* The last row that starts at most `offset` bytes into the block. Its address is that start. */
static inline struct row row_find(struct cursor *cursor, uint64_t offset)
{
    struct row row = {0};
    while (cursor_left(cursor)) {
        unsigned head = cursor_u16(cursor);
        uint64_t advance = head >> ROW_ADVANCE_SHIFT & ROW_LONG_ADVANCE;
        if (advance == ROW_LONG_ADVANCE)
            advance = cursor_uleb(cursor);
        if (advance > offset - row.address)
            break;
        row.address += advance;
        unsigned line = head >> ROW_LINE_SHIFT & ROW_LONG_LINE, column = head >> ROW_COLUMN_SHIFT;
        row.line += line == ROW_LONG_LINE ? row_unzigzag(cursor_uleb(cursor)) : line;
        row.column = column == ROW_LONG_COLUMN ? (uint32_t)cursor_uleb(cursor) : column;
        if (head & ROW_NEW_FILE)
            row.file = (uint32_t)cursor_uleb(cursor);
        if (head & ROW_NEW_SCOPE)
            row.scope += row_unzigzag(cursor_uleb(cursor));
        row.discriminator = head & ROW_HAS_DISCRIMINATOR ? (uint32_t)cursor_uleb(cursor) : 0;
    }
    return row;
}
