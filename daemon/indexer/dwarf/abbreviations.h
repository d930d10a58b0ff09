/* A unit's abbreviations, compiled into plans for reading a DIE and for skipping one. */
#pragma once

#include "daemon/indexer/dwarf/form.h"
#include "daemon/indexer/elf/memory.h"

/* The attributes that the indexer reads. Several that mean the same share a slot. */
enum slot {
    SLOT_IGNORED,
    SLOT_NAME,
    SLOT_LINKAGE_NAME,
    SLOT_ORIGIN, /* the abstract origin, or the specification */
    SLOT_LOW_PC,
    SLOT_HIGH_PC,
    SLOT_RANGES,
    SLOT_CALL_FILE,
    SLOT_CALL_LINE,
    SLOT_CALL_COLUMN,
    SLOT_DISCRIMINATOR,
    SLOT_DECL_FILE, /* or, from Zig, a reference to the container that has the file */
    SLOT_DECL_LINE,
    SLOT_LOCATION,
    SLOT_FRAME_BASE,
    SLOT_TAG_OFFSET,
    SLOT_TYPE,
    SLOT_SIGNATURE,
    SLOT_BYTE_SIZE,
    SLOT_LOWER_BOUND,
    SLOT_UPPER_BOUND,
    SLOT_ELEMENT_COUNT,
    SLOT_LANGUAGE,
    SLOT_LINE_TABLE,
    SLOT_DIRECTORY,
    SLOT_DWO_NAME,
    SLOT_DWO_ID,
    SLOT_ADDRESS_BASE,
    SLOT_STRING_BASE,
    SLOT_RANGES_BASE,
    SLOT_LOCATIONS_BASE,
    SLOT_COUNT,
};

/* Which DIEs go into a unit's outline. */
enum role {
    ROLE_NONE,
    ROLE_CONTAINER, /* its name is part of the names inside it */
    ROLE_FUNCTION,  /* a definition; a declaration or an inline original is a container */
    ROLE_INLINED_CALL,
    ROLE_STORED_VARIABLE, /* its location is one expression, so it may be static */
    ROLE_VARIABLE,        /* any other variable or parameter */
};

/* In which units the outline can jump over a DIE's children, to the sibling that its last four
 * bytes name. */
enum jump {
    JUMP_NEVER,
    JUMP_IN_C, /* where a structure has no functions */
    JUMP_ALWAYS,
};

/* Skip `gap` bytes, then read one value. */
struct step {
    struct form form;
    uint16_t gap;
    uint8_t slot;
    uint64_t implicit_value;
};

struct plan {
    uint32_t first_step, step_count;
    uint32_t tail; /* bytes after the last step */
};

struct abbreviation {
    uint32_t code;
    uint16_t tag;
    uint8_t role, jump;
    bool has_children;
    struct plan skip; /* its steps are the values whose size varies */
    struct plan read; /* ... and those that have a slot */
};

/* What the outline needs to pass a DIE. */
struct stride {
    uint16_t size; /* of the whole DIE; 0 if that varies */
    int8_t depth_change;
    uint8_t role;
    /* If only one LEB128 number makes it vary: where that starts, and the DIE's size when the
     * number is 0. Otherwise it takes the abbreviation's plan to tell, and these are 0. */
    uint16_t least_size;
    uint8_t number_offset;
    uint8_t length_mask; /* all ones if the number is the length of a block */
};

/* All zero is an empty table. */
struct abbreviations {
    struct abbreviations_key {
        const uint8_t *start;
        uint64_t format; /* as a number, so that the key has no padding */
    } key;
    struct form forms[STANDARD_FORM_COUNT]; /* in that format */
    VECTOR(struct abbreviation) sorted;
    VECTOR(struct step) skip_steps, read_steps;
    struct stride strides[UINT8_MAX + 1]; /* by a DIE's first byte */
    bool has_code;                        /* some function can have addresses */
};

struct abbreviations_key abbreviations_key_of(struct cursor table, struct format format);

/* Replaces the contents, unless they are this table's already. Stops at any damage. */
void abbreviations_parse(struct abbreviations *table, struct cursor cursor, struct format format);
/* The same with only the entry for `code`, which must be that of a unit's first DIE. */
void abbreviations_parse_root(struct abbreviations *table, struct cursor cursor,
                              struct format format, uint64_t code);
void abbreviations_deinit(struct abbreviations *table);

const struct abbreviation *abbreviations_search(const struct abbreviations *table, uint64_t code);

static inline const struct abbreviation *abbreviations_find(const struct abbreviations *table,
                                                            uint64_t code)
{
    if (code - 1 < table->sorted.count && table->sorted.items[code - 1].code == code)
        return &table->sorted.items[code - 1];
    return abbreviations_search(table, code);
}

/* Whether a DIE that uses any table of the section could refer to a DIE of another unit. */
bool abbreviations_allow_cross_references(struct cursor section);
