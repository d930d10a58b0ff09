/* Symbols in the order of their addresses, and which of them names each address. */
#pragma once

#include "daemon/indexer/elf/intervals.h"

enum {
    SYMBOLS_AHEAD = 16 /* how far a pass over scattered symbols fetches in advance */
};

struct symbol {
    const char *name; /* without a version */
    const char *file; /* of a local symbol, the STT_FILE before it; or NULL */
    uint64_t address, size;
    uint64_t limit; /* how far it can reach if it has no size */
    uint32_t name_length;
    uint16_t rank;        /* higher for a better name */
    bool is_typed : 1;    /* a function or an object, not a label, nor an ifunc at its resolver */
    bool is_exported : 1; /* other modules can link to it */
    bool is_listed : 1;   /* in the module's own .symtab, or in its .dynsym if it has none */
    bool has_suffix : 1;  /* its name has a dot */
};

struct symbol_list {
    VECTOR(struct symbol) symbols;
    interval_vector by_address; /* the owner is a number in `symbols` */
    interval_vector flat;       /* the disjoint ranges that they cover, each with its best owner */
};

/* Sets `by_address`. `reverse` visits the symbols backwards, which must not change `flat`. */
void symbol_list_sort(struct symbol_list *list, bool reverse);

/* Steps through the symbols that start at `address`, from the first `*position` in `by_address`
 * that is not before it. */
const struct symbol *symbol_list_next_at(const struct symbol_list *list, uint64_t address,
                                         size_t *position);

/* For a pass over `ranges`, one of the list's own, that has reached `position`. Unless it is
 * inlined early, gcc takes it for a function with no effect, and drops the call. */
__attribute__((always_inline)) static inline void
symbol_list_expect(const struct symbol_list *list, const interval_vector *ranges, size_t position)
{
    if (position + SYMBOLS_AHEAD < ranges->count) {
        const struct symbol *later =
            &list->symbols.items[ranges->items[position + SYMBOLS_AHEAD].owner];
        __builtin_prefetch(&later->name);
        __builtin_prefetch(&later->rank);
    }
}

/* Whether `a` is the better name for the address that it shares with `b`, which may be NULL. */
bool symbol_is_better(const struct symbol *a, const struct symbol *b);

/* Sets `flat`, and settles the order in `by_address` of those that share one. Code without a size
 * reaches to the next symbol; data without one covers a byte. */
void symbol_list_flatten(struct symbol_list *list, bool is_code);
void symbol_list_deinit(struct symbol_list *list);
