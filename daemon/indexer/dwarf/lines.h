/* Line tables: their file names, and their rows sequence by sequence. */
#pragma once

#include "daemon/indexer/dwarf/form.h"
#include "daemon/indexer/elf/intervals.h"
#include "lib/index/rows.h"

struct unit;

struct line_file {
    const char *name; /* or NULL */
    uint64_t directory;
};

struct line_header {
    struct format format;
    uint8_t instruction_length, line_range, opcode_base;
    int8_t line_base;
    struct bytes operand_counts;
    VECTOR(struct line_file) directories, files; /* by the numbers that DWARF uses */
    struct cursor program;                       /* failed if the header is damaged */
};

struct line_sequence {
    uint32_t first_row, end_row; /* equal while its rows are not kept */
    const uint8_t *program;
};

/* What a special opcode adds, to spare two divisions a row. */
struct special_opcode {
    uint32_t address, line; /* in two's complement */
};

/* All zero is an empty table. */
struct line_table {
    const struct line_header *header;
    VECTOR(struct row) rows; /* with DWARF's file numbers and no scopes */
    VECTOR(struct line_sequence) sequences;
    interval_vector ranges;
    interval_vector flat;   /* disjoint and sorted; the owner is a number in `sequences` */
    uint64_t discarded_end; /* how far the sequences reach that the linker moved to address 0 */
    struct special_opcode specials[UINT8_MAX + 1];
    uint8_t specials_key[4]; /* the header's fields that they came from */
};

void line_table_deinit(struct line_table *table);

/* The header of the unit's line table, which is read once. It has no files if there is none. */
const struct line_header *line_header_of(struct unit *unit);

static inline bool line_program_exists(struct unit *unit)
{
    return cursor_left(&line_header_of(unit)->program);
}

/* Sets `path` to the full path of a file, and returns how much of it is the compilation directory
 * and its slash. */
size_t line_file_path(struct unit *unit, const struct line_file *file, struct buffer *path);

/* Replaces the contents with the sequences that start in `code`. The others were discarded by the
 * linker. Of two that overlap, the first counts. Unless `wanted` is NULL, the rows of a sequence
 * outside it are kept only when they are asked for. Returns false if the program is damaged. */
bool line_table_decode(struct line_table *table, const struct line_header *header,
                       const interval_vector *code, const interval_vector *wanted);

/* The row for `address`, which lies in `range`, one of `table->flat`. Other sequences' rows may
 * move. */
const struct row *line_table_row_at(struct line_table *table, const struct interval *range,
                                    uint64_t address);
