/* Giving each file and each callee's name one number in a unit's tables, and keeping their text. */
#pragma once

#include "daemon/indexer/dwarf/unit.h"
#include "daemon/indexer/dwarf/unit_tables.h"

/* A hash table from addresses to numbers. A new generation empties it without touching it. */
struct number_map {
    struct number_slot {
        const void *key;
        uint32_t number, generation;
    } *slots;
    size_t capacity, count;
    uint32_t generation;
};

/* The first three are set by its owner, and the rest starts as zero. */
struct interner {
    const struct debug_file *file; /* its strings outlive the decoding, and so need no copy */
    struct arena *arena;           /* holds the copies of all others */
    struct unit_tables *tables;    /* gets the files and the names */
    struct number_map numbers;     /* of names by their DIE, and of files by their entry */
    struct buffer text;            /* scratch space for a path or a qualified name */
};

void interner_start_unit(struct interner *interner);
void interner_deinit(struct interner *interner);

/* `text`, or a copy if it would not last until the index is written. */
const char *intern_text(struct interner *interner, const char *text);

/* The number for file `number` of `unit`'s line table; 0 if there is no such file. */
uint32_t intern_file(struct interner *interner, struct unit *unit, uint64_t number);

/* The number for the file in which a DIE or its origin is declared; 0 if none is named. */
uint32_t intern_declared_file(struct interner *interner, const struct die *die);

/* The number for the name of the function that an inlined call calls; 0 if it has none. */
uint32_t intern_callee(struct interner *interner, const struct die *call);
