/* Finds symbols by something that only their demangled names tell. The first few searches go
 * through all symbols. Once that has cost as much as sorting them would, they are sorted by a key.
 */
#pragma once

#include "lib/symbols/symbols.h"

/* All zero is empty. It serves one INDEX_OF_NAMES, with one kind of key. */
struct symbol_groups {
    unsigned searches;
    uint64_t *entries; /* a key above a symbol's number, in order; NULL until they are sorted */
    size_t count;
};

struct symbol_search {
    struct index *names;
    const uint64_t *entries;
    size_t next, end;
};

/* The key of a symbol's name, as it is stored. */
typedef uint32_t symbol_key(struct symbols *names, const char *name);

void symbol_groups_deinit(struct symbol_groups *groups);

/* Starts a search that gives, in their order, at least the symbols with this key. */
struct symbol_search symbol_groups_search(struct symbol_groups *groups, struct symbols *names,
                                          symbol_key *key_of, uint32_t key);

/* Returns 1, 0 after the last, or -EBADMSG. */
int symbol_search_next(struct symbol_search *search, struct index_symbol *symbol);
