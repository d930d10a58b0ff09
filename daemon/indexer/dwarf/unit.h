/* Units and their DIEs. A unit, and the cache that it came from, belong to one thread. */
#pragma once

#include "daemon/indexer/dwarf/abbreviations.h"
#include "daemon/indexer/dwarf/debug_file.h"
#include "daemon/indexer/dwarf/lines.h"
#include "lib/base/table.h"

/* A DIE that has a role. An outline lists them in the order of the unit. */
struct outline_entry {
    uint32_t offset; /* in the unit */
    uint16_t depth;
    uint16_t least_depth; /* of the DIEs after the entry before, up to this one */
    uint8_t role;
};

/* The units that references have led to. All zero is an empty cache. */
struct unit_cache {
    struct table units, abbreviations;
    struct unit *latest;
    struct table type_units; /* by signature */
    bool types_listed;
    bool with_locals; /* outlines list every variable and parameter */
};

enum {
    UNIT_HEAD_SIZE =
        256 /* holds the header and the first DIE, unless that has long strings in it */
};

struct unit {
    struct debug_file *file;
    struct unit_cache *cache;
    struct unit *skeleton; /* has the addresses and the lines; the unit itself unless it is split */
    const struct abbreviations *abbreviations;
    struct cursor bytes; /* all of the unit, header included */
    struct cursor abbreviation_bytes;
    struct format format;
    uint8_t type;
    bool damaged;
    uint64_t first_die, type_die; /* offsets in the unit */
    uint64_t id;                  /* the DWO id or the type's signature */

    /* From the first DIE. */
    bool has_line_table;
    unsigned language;
    const char *directory, *dwo_name; /* or NULL */
    uint64_t line_table_offset, base_address;
    uint64_t address_base, string_base, ranges_base, locations_base;

    /* Read on demand. */
    bool has_outline, has_line_header;
    VECTOR(struct outline_entry) outline;
    VECTOR(uint32_t) parents; /* for each entry, the nearest around it; empty until one is needed */
    struct line_header line_header;

    struct abbreviations own_abbreviations;
    uint8_t head[UNIT_HEAD_SIZE]; /* a copy of its first bytes, for `unit_open_root` */
};

struct die {
    struct unit *unit;
    uint64_t offset; /* in the unit */
    uint64_t end;    /* where the first child or the next DIE starts */
    const struct abbreviation *abbreviation;
    uint32_t slots; /* a bit for each that has a value */
    struct value values[SLOT_COUNT];
};

/* Reads the header and the first DIE into `root`. `unit` is all zero or was opened before, and
 * its memory is used again. `skeleton` is NULL unless the unit is split. */
bool unit_open(struct unit *unit, struct unit_cache *cache, struct debug_file *file,
               struct interval extent, struct unit *skeleton, struct die *root);
/* The same, but quicker. No other DIE can be read, and the unit lacks its directory and the name of
 * its .dwo file. `unit_open_rest` adds all of its abbreviations. */
bool unit_open_root(struct unit *unit, struct debug_file *file, struct interval extent,
                    struct die *root);
void unit_open_rest(struct unit *unit);
void unit_deinit(struct unit *unit);
void unit_cache_deinit(struct unit_cache *cache);

/* Fills `unit->outline` in one pass over the DIEs, if that has not been done. */
void unit_make_outline(struct unit *unit);

/* Whether there is an entry `next` inside `around`, given that all between the two are. */
static inline bool outline_is_still_in(const struct unit *unit, uint32_t next, uint32_t around)
{
    return next < unit->outline.count &&
           unit->outline.items[next].least_depth > unit->outline.items[around].depth;
}

/* The first entry after `number` that is not inside it. */
uint32_t outline_pass(const struct unit *unit, uint32_t number);

/* NULL if the value is not a string or is out of reach. */
const char *unit_string(const struct unit *unit, struct value value);

/* False at the end of a list of children, and for a damaged DIE. */
bool die_read(struct unit *unit, uint64_t offset, struct die *die);

/* Where the reference in a slot leads. False if there is none, or it is out of reach. */
bool die_locate(const struct die *die, enum slot slot, struct unit **unit, uint64_t *offset);

/* Reads the DIE that a slot refers to. `target` may be `die`. */
bool die_follow(const struct die *die, enum slot slot, struct die *target);

/* Reads the nearest DIE with a role around one that has a role. `parent` may be `die`. */
bool die_read_parent(const struct die *die, struct die *parent);

static inline bool language_is_c(unsigned language)
{
    const unsigned c17 = 0x2c; /* not in the dwarf.h of Debian 12 */
    return language == DW_LANG_C89 || language == DW_LANG_C || language == DW_LANG_C99 ||
           language == DW_LANG_C11 || language == c17;
}

static inline bool die_has(const struct die *die, enum slot slot)
{
    return die->slots >> slot & 1;
}

static inline struct value die_value(const struct die *die, enum slot slot)
{
    return die_has(die, slot) ? die->values[slot] : (struct value){0};
}

/* 0 unless the value is a constant. */
static inline uint64_t die_number(const struct die *die, enum slot slot)
{
    struct value value = die_value(die, slot);
    return value.kind == VALUE_CONSTANT ? value.number : 0;
}

static inline const char *die_string(const struct die *die, enum slot slot)
{
    return die_has(die, slot) ? unit_string(die->unit, die->values[slot]) : NULL;
}

/* From `offset` to the end of the unit. */
static inline struct cursor unit_cursor(const struct unit *unit, uint64_t offset)
{
    struct cursor cursor = unit->bytes;
    cursor_bytes(&cursor, offset);
    return cursor;
}

/* Item `index` of a table of numbers in a section. */
static inline bool unit_table_item(const struct debug_file *file, enum debug_section section,
                                   uint64_t base, uint64_t index, unsigned size, uint64_t *item)
{
    struct cursor cursor = debug_file_cursor(file, section, base);
    cursor_bytes(&cursor, index > UINT32_MAX ? UINT64_MAX : index * size);
    *item = cursor_number(&cursor, size);
    return !cursor.failed;
}

static inline bool unit_address(const struct unit *unit, struct value value, uint64_t *address)
{
    const struct unit *skeleton = unit->skeleton;
    uint64_t offset = 0;
    if (value.kind == VALUE_ADDRESS_INDEX_AND_OFFSET) {
        offset = (uint32_t)value.number;
        value = (struct value){VALUE_ADDRESS_INDEX, value.number >> 32, NULL};
    }
    bool found = value.kind == VALUE_ADDRESS;
    if (value.kind == VALUE_ADDRESS_INDEX)
        found = unit_table_item(skeleton->file, DEBUG_ADDR, skeleton->address_base, value.number,
                                skeleton->format.address_size, &value.number);
    *address = value.number + offset;
    return found;
}
