/* The layout of an index. A file holds a whole one, or partial ones back to back. All numbers are
 * little-endian.
 *
 *     header     magic, version, and for each table its record count and column widths
 *     tables     one after the other, in the order of enum index_table
 *     checksums  8 bytes for each INDEX_PAGE_SIZE bytes of the above
 *
 * A column is as many bits wide as its largest value needs, which may be none, and a record is
 * padded to whole bytes. A string is an offset in TABLE_STRINGS, and a file is a record number in
 * TABLE_FILES; 0 means none for both. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "lib/base/hash.h"

#define INDEX_MAGIC "symdindx"

enum {
    INDEX_MAGIC_SIZE = 8,
    /* Raise it when the layout changes, and when the indexer would give other answers. */
    INDEX_VERSION = 14,
    INDEX_PAGE_SIZE = 4096,
    INDEX_CHECKSUM_SIZE = 8,
    INDEX_COLUMNS_MAX = 10,
};

enum index_table {
    TABLE_INFO,
    TABLE_SEARCHES,
    TABLE_COVERAGE,
    TABLE_FLAWS,
    TABLE_BLOCKS,
    TABLE_FUNCTIONS,
    TABLE_VARIABLES,
    TABLE_FILES,
    TABLE_SCOPES,
    TABLE_STARTS,
    TABLE_LOCALS,
    TABLE_SYMBOLS,
    TABLE_SECTIONS,
    TABLE_ROWS,         /* bytes: see rows.h */
    TABLE_STRINGS,      /* bytes: strings that end in NUL */
    TABLE_SYMBOL_NAMES, /* bytes, likewise: FUNCTION_NAME and SYMBOL_NAME are offsets here */
    TABLE_COUNT,
};

enum {
    INDEX_HEADER_SIZE = INDEX_MAGIC_SIZE + 4 + TABLE_COUNT * (8 + INDEX_COLUMNS_MAX)
};

/* struct index_info, with a record of one column for each field. Build-ids are strings of hex
 * digits. */
enum {
    INFO_MACHINE,
    INFO_IS_64_BIT,
    INFO_IS_RELOCATABLE,
    INFO_HAS_LINES,
    INFO_HAS_SYMBOLS,
    INFO_CLANG_VERSION,
    INFO_GCC_VERSION,
    INFO_BUILD_ID,
    INFO_CODE_SAMPLE,
    INFO_CODE_CHECKSUM,
    INFO_LOAD_START,
    INFO_LOAD_END,
    INFO_CODE_START,
    INFO_CODE_END,
    INFO_CODE_OFFSET,
    INFO_PROBLEM,
    INFO_UNIT_PROBLEMS,
    INFO_SHARE,
    INFO_PACKAGE,
    INFO_COUNT,
};

/* Disjoint ranges, sorted by address. In TABLE_COVERAGE a partial index lists those for which it
 * answers as the whole one does. TABLE_FLAWS has those whose unit could not be read in full. */
enum {
    RANGE_ADDRESS,
    RANGE_LENGTH,
    RANGE_PROBLEM, /* of a flaw */
};

/* struct index_search. */
enum {
    STEP_WHAT,
    STEP_PATH,
    STEP_OUTCOME,
    STEP_DETAIL,
    STEP_WANTED,
    STEP_DEVICE,
    STEP_INODE,
    STEP_SIZE,
    STEP_MODIFIED,
    STEP_CHANGED,
};

/* A run of rows in one function, sorted by address. The rows count their scopes and files from the
 * block's bases, so they can be encoded before it is known where their unit will lie. */
enum {
    BLOCK_ADDRESS,
    BLOCK_LENGTH,
    BLOCK_ROWS_OFFSET, /* they end where those of the next block start */
    BLOCK_SCOPE_BASE,  /* the function's own scope, which rows call 1 */
    BLOCK_FILE_BASE,   /* the file that rows call 1 */
    BLOCK_SKIP, /* how far before its address the rows start, if another unit has that code */
};

/* Symbols, sorted by address, for code that has no scope or no lines, or has a listed name. */
enum {
    FUNCTION_ADDRESS,
    FUNCTION_LENGTH,
    FUNCTION_NAME,
    FUNCTION_SYMBOL_FILE,
    FUNCTION_LISTED_NAME, /* 1 more than such an offset; 0 if it is surely the usual name */
};

/* Sorted by address. A variable with another inside it goes on in a second record. */
enum {
    VARIABLE_ADDRESS,
    VARIABLE_OFFSET, /* of that address in the variable */
    VARIABLE_SIZE,
    VARIABLE_NAME,
    VARIABLE_FILE,
    VARIABLE_LINE,
};

enum {
    FILE_PATH,
    FILE_DIRECTORY_LENGTH,
};

/* A function, or an inlined call and the place of that call. */
enum {
    SCOPE_NAME,
    SCOPE_BARE_NAME,       /* how far from the name it is, zigzag-coded; 0 if there is none */
    SCOPE_PARENT_DISTANCE, /* how many records back the caller is; 0 for a function */
    SCOPE_FILE,
    SCOPE_LINE,
    SCOPE_COLUMN,
    SCOPE_DISCRIMINATOR,
    SCOPE_FUNCTION_LINE,
};

/* struct source_start. It has a record for each scope, or none at all. */
enum {
    START_FILE,
    START_ADDRESS, /* of an inlined call that is in one piece; otherwise 0 */
};

/* struct source_local, sorted by the scope of the function. */
enum {
    LOCAL_SCOPE,
    LOCAL_FUNCTION,
    LOCAL_NAME,
    LOCAL_FILE,
    LOCAL_LINE,
    LOCAL_FLAGS,
    LOCAL_FRAME_OFFSET,
    LOCAL_SIZE,
    LOCAL_TAG_OFFSET,
};

enum {
    LOCAL_HAS_FRAME_OFFSET = 1,
    LOCAL_HAS_SIZE = 2,
    LOCAL_HAS_TAG_OFFSET = 4,
};

/* struct index_symbol, sorted by index_hash_name, and then by name. */
enum {
    SYMBOL_HASH,
    SYMBOL_NAME,
    SYMBOL_ADDRESS,
    SYMBOL_SIZE,
    SYMBOL_IS_EXPORTED,
};

/* struct index_section. */
enum {
    SECTION_NAME,
    SECTION_ADDRESS,
    SECTION_SIZE,
    SECTION_IS_CODE,
};

/* Never 0. */
static inline uint32_t index_hash_name(const char *name, size_t length)
{
    return (uint32_t)hash_bytes(name, length) | 1;
}

/* Where the columns of a table lie in a record. Each can be moved as 8 bytes. */
struct record_layout {
    uint8_t size;
    uint8_t offsets[INDEX_COLUMNS_MAX], shifts[INDEX_COLUMNS_MAX];
};

/* No width may exceed 64. */
static inline struct record_layout index_lay_out_record(const uint8_t widths[INDEX_COLUMNS_MAX])
{
    struct record_layout layout;
    unsigned bit = 0;
    for (size_t i = 0; i < INDEX_COLUMNS_MAX; bit += widths[i++]) {
        if (bit % 8 + widths[i] > 64)
            bit += 8 - bit % 8;
        layout.offsets[i] = (uint8_t)(bit / 8);
        layout.shifts[i] = (uint8_t)(bit % 8);
    }
    layout.size = (uint8_t)((bit + 7) / 8);
    return layout;
}

/* How many checksums follow a header and tables of this size. */
static inline size_t index_page_count(size_t body_size)
{
    return (body_size + INDEX_PAGE_SIZE - 1) / INDEX_PAGE_SIZE;
}
