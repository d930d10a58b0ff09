/* The inside of an open index, for the files of this folder: reading records that were verified. */
#pragma once

#include <endian.h>
#include <errno.h>
#include <string.h>

#include "lib/index/format.h"
#include "lib/index/index.h"

struct table_layout {
    size_t offset;
    uint64_t count;
    struct record_layout record;
    uint64_t column_masks[INDEX_COLUMNS_MAX];
};

struct index {
    const uint8_t *data;
    size_t body_size; /* without the checksums */
    const uint8_t *last_checksum;
    uint64_t last_checksum_at_opening;
    bool damaged; /* set by any read that fails, which then gives zeros; it stays set */
    struct index_info info;
    struct table_layout tables[TABLE_COUNT];
    /* For each page: 0 until it is verified, then 1 + how many of its bytes a NUL in it ends. */
    uint16_t verified[];
};

/* A record whose bytes have been verified. */
struct view {
    const uint8_t *data;
    const struct table_layout *layout;
    uint64_t number;
};

/* Compares a page with its checksum, and notes the outcome. */
bool index_verify_page(struct index *index, size_t page);

/* How many records of a sorted table have a first column of at most `key`. */
uint64_t index_count_up_to(struct index *index, enum index_table table, uint64_t key);

static inline uint64_t load_number(const uint8_t *data)
{
    uint64_t value;
    memcpy(&value, data, sizeof value);
    return le64toh(value);
}

/* The range must lie in the body. */
static inline bool verify(struct index *index, size_t offset, size_t size)
{
    for (size_t page = offset / INDEX_PAGE_SIZE; page * INDEX_PAGE_SIZE < offset + size; page++)
        if (!index->verified[page] && !index_verify_page(index, page))
            return false;
    return true;
}

static inline struct view view_record(struct index *index, enum index_table table, uint64_t number)
{
    static const uint8_t zeros[8 * (INDEX_COLUMNS_MAX + 1)];
    const struct table_layout *layout = &index->tables[table];
    size_t offset = layout->offset + (size_t)number * layout->record.size;
    if (number < layout->count && verify(index, offset, layout->record.size))
        return (struct view){index->data + offset, layout, number};
    index->damaged = true;
    return (struct view){zeros, layout, number};
}

__attribute__((always_inline)) static inline void
expect_record(const struct index *index, enum index_table table, uint64_t number)
{
    const struct table_layout *layout = &index->tables[table];
    if (number < layout->count)
        __builtin_prefetch(index->data + layout->offset + (size_t)number * layout->record.size);
}

/* Loading 8 bytes is safe in the last record too, as a checksum follows it. */
static inline uint64_t column(struct view view, unsigned number)
{
    const struct record_layout *record = &view.layout->record;
    return load_number(view.data + record->offsets[number]) >> record->shifts[number] &
           view.layout->column_masks[number];
}

/* The text itself is not read here, as most callers know it by its address. */
static inline const char *text_at(struct index *index, enum index_table table, uint64_t offset)
{
    const struct table_layout *strings = &index->tables[table];
    size_t start = offset < strings->count ? strings->offset + (size_t)offset : index->body_size;
    for (size_t at = start; at < index->body_size && verify(index, at, 1);
         at += INDEX_PAGE_SIZE - at % INDEX_PAGE_SIZE)
        if (at % INDEX_PAGE_SIZE + 1 < index->verified[at / INDEX_PAGE_SIZE])
            return (const char *)index->data + start;
    index->damaged = true;
    return NULL;
}

static inline const char *string_at(struct index *index, uint64_t offset)
{
    return offset ? text_at(index, TABLE_STRINGS, offset) : NULL;
}

/* A file that is cut short loses its last checksum first. See mapping.h. */
static inline int checked(const struct index *index, int result)
{
    /* The compiler must not move this read ahead of those that it vouches for. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    bool is_cut = load_number(index->last_checksum) != index->last_checksum_at_opening;
    return index->damaged || is_cut ? -EBADMSG : result;
}
