/* Writing an index. When memory runs out, additions are dropped and index_writer_finish fails. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/index/format.h"
#include "lib/index/index.h"

/* The values of one record, by column. */
struct record {
    uint64_t columns[INDEX_COLUMNS_MAX];
};

/* Records wait here until the widths of their columns are known. */
struct draft_table {
    struct buffer bytes;
    uint64_t count;
    struct record used_bits;
};

struct index_writer {
    struct draft_table tables[TABLE_COUNT];
    struct string_slot *strings;
    size_t string_count, string_capacity;
    bool failed;
};

void index_writer_init(struct index_writer *writer);
void index_writer_deinit(struct index_writer *writer);

/* Returns the number of the new record. */
uint64_t index_writer_add(struct index_writer *writer, enum index_table table,
                          const struct record *record);

/* Returns the offset of the bytes in TABLE_ROWS. */
uint64_t index_writer_add_rows(struct index_writer *writer, struct bytes rows);

/* Returns the offset of the one copy of `text`, or 0 if it is NULL or empty. */
uint32_t index_writer_add_string(struct index_writer *writer, const char *text);

/* Returns its offset in TABLE_SYMBOL_NAMES. Functions seldom share a name, so it is not looked up,
 * and not copied: it must last until the file is written. */
uint64_t index_writer_add_symbol_name(struct index_writer *writer, const char *name, size_t length);

void index_writer_add_search(struct index_writer *writer, const struct index_search *search);

/* Adds `info` and writes the file. -EFBIG if a table of strings would exceed 4 GiB. */
int index_writer_finish(struct index_writer *writer, const struct index_info *info, int fd);
