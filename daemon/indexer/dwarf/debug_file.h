/* The DWARF sections of one file, and where its units lie. Threads can share one. */
#pragma once

#include "daemon/indexer/dwarf/form.h"
#include "daemon/indexer/elf/image.h"

/* After .debug_info, the largest come first: threads inflate them in this order. */
enum debug_section {
    DEBUG_INFO,
    DEBUG_STR,
    DEBUG_LINE,
    DEBUG_LOCLISTS,
    DEBUG_LOC,
    DEBUG_TYPES,
    DEBUG_RNGLISTS,
    DEBUG_RANGES,
    DEBUG_ABBREV,
    DEBUG_STR_OFFSETS,
    DEBUG_ADDR,
    DEBUG_LINE_STR,
    DEBUG_CU_INDEX,
    DEBUG_SECTION_COUNT,
};

enum {
    /* The start of a smaller unit is most often mapped along with that of its neighbour. */
    PEEKED_UNIT_SIZE = 32 << 10
};

struct debug_file {
    struct section sections[DEBUG_SECTION_COUNT];
    bool big_endian;
    bool is_shared;               /* it is a dwz file */
    bool units_are_independent;   /* so references between them are not followed */
    struct debug_file *alternate; /* the dwz file, or NULL */
    pthread_mutex_t lock;         /* for the rest */
    interval_vector units;        /* those found so far, as offsets in .debug_info */
};

struct debug_file_options {
    bool is_split; /* read the .dwo sections */
    bool with_locals;
    bool with_types; /* read .debug_types even without locals */
};

/* The image must stay open. With NULL, the file has empty sections. */
void debug_file_init(struct debug_file *file, struct image *image,
                     struct debug_file_options options);
void debug_file_deinit(struct debug_file *file);

/* Inflates all but .debug_info, which is waited for unit by unit, and does the same for the dwz
 * file. Several threads that call this share the work. Nothing may be read before it has returned
 * true. */
bool debug_file_prepare(struct debug_file *file);

/* Inflates the rest. A checksum comes at the end of its section, so if this returns false, all that
 * was read before may be wrong. */
bool debug_file_inflate_all(struct debug_file *file);

/* Unmaps the pages of the sections that are not compressed. They read as before. */
void debug_file_release(const struct debug_file *file);

bool debug_file_is_compressed(const struct debug_file *file);

/* The offsets of a unit, by its number or by an offset inside it. False if there is none. */
bool debug_file_get_unit(struct debug_file *file, size_t number, struct interval *extent);
bool debug_file_find_unit(struct debug_file *file, uint64_t offset, struct interval *extent);

static inline struct cursor debug_file_cursor_over(const struct debug_file *file,
                                                   struct bytes bytes)
{
    struct cursor cursor = cursor_over(bytes);
    cursor.big_endian = file->big_endian;
    return cursor;
}

/* From `offset` to the end of a section; failed if that is outside it. */
static inline struct cursor debug_file_cursor(const struct debug_file *file,
                                              enum debug_section section, uint64_t offset)
{
    struct cursor cursor = debug_file_cursor_over(file, file->sections[section].bytes);
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* NULL if there is none. It does not touch the string, which would miss the processor's cache. */
static inline const char *debug_file_string(const struct debug_file *file,
                                            enum debug_section section, uint64_t offset)
{
    struct bytes bytes = file->sections[section].bytes;
    bool is_safe = offset < bytes.size && bytes.data[bytes.size - 1] == '\0';
    return is_safe ? (const char *)bytes.data + offset : NULL;
}
