#include "lib/local/symbol_groups.h"

#include <stdlib.h>

enum {
    SEARCHES_BEFORE_SORTING = 256
};

void symbol_groups_deinit(struct symbol_groups *groups)
{
    free(groups->entries);
    *groups = (struct symbol_groups){0};
}

static int compare_entries(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* If it fails, the searches go on as before. */
static void sort(struct symbol_groups *groups, struct symbols *names, symbol_key *key_of)
{
    struct index_symbol symbol;
    struct index *index = symbols_index(names);
    uint32_t count = 0;
    int found;
    while ((found = index_get_symbol(index, count, &symbol)) > 0 && count < UINT32_MAX)
        count++;
    if (found != 0 || !count || !(groups->entries = calloc(count, sizeof *groups->entries)))
        return;
    for (uint32_t i = 0; i < count && index_get_symbol(index, i, &symbol) > 0; i++)
        groups->entries[groups->count++] = (uint64_t)key_of(names, symbol.name) << 32 | i;
    qsort(groups->entries, groups->count, sizeof *groups->entries, compare_entries);
}

/* How many entries have a smaller key. */
static size_t count_below(const struct symbol_groups *groups, uint64_t key)
{
    size_t low = 0, high = groups->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (groups->entries[middle] >> 32 < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct symbol_search symbol_groups_search(struct symbol_groups *groups, struct symbols *names,
                                          symbol_key *key_of, uint32_t key)
{
    if (!groups->entries && ++groups->searches == SEARCHES_BEFORE_SORTING)
        sort(groups, names, key_of);
    if (!groups->entries)
        return (struct symbol_search){symbols_index(names), NULL, 0, SIZE_MAX};
    return (struct symbol_search){symbols_index(names), groups->entries, count_below(groups, key),
                                  count_below(groups, (uint64_t)key + 1)};
}

int symbol_search_next(struct symbol_search *search, struct index_symbol *symbol)
{
    if (search->next == search->end)
        return 0;
    size_t position = search->next++;
    return index_get_symbol(
        search->names, search->entries ? (uint32_t)search->entries[position] : position, symbol);
}
