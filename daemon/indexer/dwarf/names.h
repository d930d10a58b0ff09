/* What DWARF calls a function or a variable. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"

/* How many origins and specifications are followed. Compilers need three. */
enum {
    ORIGIN_CHAIN_MAX = 16
};

struct die_name {
    const char *text; /* NULL if there is none; may point into the buffer */
    /* Set if the name has no mangled form in DWARF although it may have one as a symbol: the last
     * part of `text`. */
    const char *plain;
    const char *label; /* a C function's name in assembly, if it has another there */
};

/* The mangled name; failing that, the name with its namespaces, put together in `buffer`.
 * `language` counts if the DIE's unit states none. Without a buffer, a name that has namespaces is
 * not read, and comes as none: it is no symbol's. */
struct die_name names_describe(const struct die *die, unsigned language, struct buffer *buffer);

/* Sets `*holder` to the DIE itself or the first of its origins that has a value in `slot`. */
bool names_find_holder(const struct die *die, enum slot slot, struct die *holder);

/* DW_AT_decl_line, of the DIE or its origins, or 0. */
uint32_t names_declared_line(const struct die *die);

/* DW_AT_name, of the DIE or its origins, or NULL. */
const char *names_plain(const struct die *die);

static inline bool names_is_mangled(const char *name)
{
    return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}
