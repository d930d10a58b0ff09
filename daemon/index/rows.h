/* The rows of a block, each stored as its difference from the one before.
 *
 *     byte     the ROW_ flags, and above them the advance of the address, or ROW_LONG_ADVANCE
 *     varint   the advance, if it is long
 *     varint   the change of line, zigzag-coded
 *     varint   the column
 *     varints  the file, the change of scope and the discriminator, each if it is flagged
 *
 * Before the first row the address is the block's, and all else is 0. */
#pragma once

#include "daemon/index/varint.h"

struct row {
    uint64_t address;
    uint32_t file, line, column, discriminator, scope;
};

enum {
    ROWS_PER_BLOCK = 32,
    ROW_SIZE_MAX = 1 + 6 * VARINT_SIZE_MAX,
    ROW_NEW_FILE = 1,
    ROW_NEW_SCOPE = 2,
    ROW_HAS_DISCRIMINATOR = 4,
    ROW_ADVANCE_SHIFT = 3,
    ROW_LONG_ADVANCE = 31,
};

static inline uint32_t row_zigzag(uint32_t change)
{
    return change << 1 ^ -(change >> 31);
}

static inline uint32_t row_unzigzag(uint64_t code)
{
    return (uint32_t)(code >> 1 ^ -(code & 1));
}

/* Writes at most ROW_SIZE_MAX bytes, and returns their end. */
static inline uint8_t *row_encode(uint8_t *out, const struct row *previous, const struct row *row)
{
    uint64_t advance = row->address - previous->address;
    unsigned flags = (row->file != previous->file ? ROW_NEW_FILE : 0U) |
                     (row->scope != previous->scope ? ROW_NEW_SCOPE : 0U) |
                     (row->discriminator ? ROW_HAS_DISCRIMINATOR : 0U);
    uint64_t short_advance = advance < ROW_LONG_ADVANCE ? advance : ROW_LONG_ADVANCE;
    *out++ = (uint8_t)(flags | short_advance << ROW_ADVANCE_SHIFT);
    if (short_advance == ROW_LONG_ADVANCE)
        out = varint_put(out, advance);
    out = varint_put(out, row_zigzag(row->line - previous->line));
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
        unsigned flags = cursor_u8(cursor);
        uint64_t advance = flags >> ROW_ADVANCE_SHIFT;
        if (advance == ROW_LONG_ADVANCE)
            advance = cursor_uleb(cursor);
        if (advance > offset - row.address)
            break;
        row.address += advance;
        row.line += row_unzigzag(cursor_uleb(cursor));
        row.column = (uint32_t)cursor_uleb(cursor);
        if (flags & ROW_NEW_FILE)
            row.file = (uint32_t)cursor_uleb(cursor);
        if (flags & ROW_NEW_SCOPE)
            row.scope += row_unzigzag(cursor_uleb(cursor));
        row.discriminator = flags & ROW_HAS_DISCRIMINATOR ? (uint32_t)cursor_uleb(cursor) : 0;
    }
    return row;
}
