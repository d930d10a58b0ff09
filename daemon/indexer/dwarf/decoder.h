/* Turning units into unit_tables. Each thread has a decoder, and uses its memory again and again.
 * Beside decoder.c, its steps are in functions.c, variables.c and pieces.c. */
#pragma once

#include "daemon/indexer/dwarf/intern.h"
#include "daemon/indexer/dwarf/names.h"
#include "daemon/indexer/dwarf/split.h"

/* What the threads share. */
struct decoder_input {
    struct debug_file *file;
    struct split_files *split_files; /* NULL if none are to be looked for */
    interval_vector code, data;      /* see image_get_layout */
    /* NULL, or sorted and disjoint: of other code, only as much is decoded as it takes to be sure
     * of this. */
    const interval_vector *wanted;
    bool without_variables, with_locals, with_starts;
    bool has_global_entries; /* 64-bit PowerPC, where a function can start before its first row */
    bool is_from_gold;
    uint64_t share_of_thread;     /* in bytes of units, or 0. A larger unit gets a second thread */
    uint64_t variable_offset_max; /* how far past the address in its location a variable can lie */
};

struct decoder {
    const struct decoder_input *input;
    struct unit_cache cache;
    struct unit unit;
    struct unit_tables tables;
    struct interner interner;
    struct line_table lines;
    interval_vector ranges, flat;     /* of scopes */
    interval_vector extent;           /* the ranges of the unit's first DIE: sorted and disjoint */
    bool claims_everything;           /* so its code can lie outside them */
    const interval_vector *wanted;    /* the input's, or NULL if the unit claims everything */
    interval_vector function_ranges;  /* of the function in hand: sorted and disjoint */
    VECTOR(uint32_t) scope_function;  /* for each scope */
    VECTOR(uint32_t) function_offset; /* of each function's DIE */
};

/* The results are put in `arena`. The decoder must not be moved afterwards. */
void decoder_init(struct decoder *decoder, const struct decoder_input *input, struct arena *arena);
void decoder_deinit(struct decoder *decoder);

/* The result lives as long as the arena and the files. NULL if the unit adds nothing. */
struct unit_tables *decoder_run(struct decoder *decoder, struct interval extent);

/* Adds the functions and scopes, and sets `decoder->flat`. The lines must be decoded. If not all
 * is wanted, it moves what it leaves out from `decoder->extent` to the tables' `skipped`. */
void decoder_add_functions(struct decoder *decoder, struct unit *unit);

/* Adds the variables that have an address. */
void decoder_add_variables(struct decoder *decoder, struct unit *unit);

/* Adds the locals of the function at `number` in the outline. */
void decoder_add_locals(struct decoder *decoder, const struct die *function, uint32_t number);

/* Joins lines and scopes into pieces, blocks and rows. */
void decoder_add_pieces(struct decoder *decoder, struct unit *unit);
