/* What one unit adds to the index. It depends on that unit alone, so units can be decoded in any
 * order and by any thread. Files and names are numbers in the unit's own lists, plus 1. */
#pragma once

#include "daemon/indexer/elf/search.h"

#define NO_FUNCTION UINT32_MAX

struct unit_file {
    const char *path;
    uint32_t directory_length;
};

struct unit_name {
    const char *text, *plain;           /* as in struct die_name */
    uint32_t stored_text, stored_plain; /* their offsets in the index, once they are there */
    uint32_t line;                      /* of the function's declaration */
};

struct unit_scope {
    uint32_t name, parent_distance;
    uint32_t file, line, column, discriminator;
};

struct unit_start {
    uint64_t address; /* of an inlined call that is in one piece; otherwise 0 */
    uint32_t file;
};

struct unit_function {
    uint64_t entry;
    const char *name, *plain_name, *label; /* as in struct die_name */
    uint32_t line;                         /* of its declaration */
    uint32_t first_scope, scope_count;
    uint32_t first_local, local_count;
    uint32_t stored;        /* 1 + its first scope in the index, once it is there */
    bool is_skipped;        /* it was not wanted, so it lacks its name, calls and locals */
    bool name_is_uncertain; /* a unit that was not read could change it */
};

struct unit_block {
    uint64_t address, length;
    uint32_t rows_offset, rows_size;
};

/* Contiguous code: a part of one function, then anything that lies in no function. */
struct unit_piece {
    uint64_t start, function_end, end;
    uint32_t function; /* or NO_FUNCTION */
    uint32_t first_block, block_count;
    bool lacks_lines; /* somewhere */
};

struct unit_variable {
    uint64_t address, size; /* the size is 0 if it is unknown */
    const char *name;
    uint32_t file, line;
};

struct unit_local {
    const char *function, *name;
    uint32_t file, line;
    uint32_t flags; /* LOCAL_HAS_ */
    uint64_t frame_offset, size, tag_offset;
};

struct unit_tables {
    VECTOR(struct unit_piece) pieces;
    VECTOR(struct unit_block) blocks;
    VECTOR(uint8_t) rows;
    VECTOR(struct unit_function) functions;
    VECTOR(struct unit_scope) scopes;
    VECTOR(struct unit_start) starts; /* one for each scope, if they are wanted at all */
    VECTOR(struct unit_name) names;
    VECTOR(struct unit_file) files;
    VECTOR(struct unit_variable) variables;
    VECTOR(struct unit_local) locals;
    VECTOR(const char *) dropped_names; /* of functions that the linker discarded or folded */
    VECTOR(struct index_search) searches;
    interval_vector claims;  /* only if it has a flaw */
    interval_vector skipped; /* the claims that were not decoded */
    const char *missing_dwo; /* the name of the .dwo file, if it was not found */
    bool damaged, has_lines;
    bool is_from_lto; /* gcc made it at link time, from the functions of other units */
    /* gold discarded some of its data, and left offsets that can look like live addresses. */
    bool has_false_variables;
    uint32_t stored_files; /* its first file in the index, once they are there */
};

/* The units of a file, in its order. One that adds nothing, or was not read, is NULL. */
typedef VECTOR(struct unit_tables *) unit_vector;

static inline bool unit_has_flaw(const struct unit_tables *unit)
{
    return unit->damaged || unit->missing_dwo;
}

/* Does the same to each list. */
#define UNIT_TABLES_EACH(action)                                                                   \
    action(pieces) action(blocks) action(rows) action(functions) action(scopes) action(names)      \
        action(files) action(variables) action(locals) action(dropped_names) action(searches)      \
            action(starts) action(claims) action(skipped)
