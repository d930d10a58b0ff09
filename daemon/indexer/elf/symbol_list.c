#include "daemon/indexer/elf/symbol_list.h"

enum {
    FLATTEN_BATCH = 256
};

void symbol_list_deinit(struct symbol_list *list)
{
    free(list->symbols.items);
    free(list->by_address.items);
    free(list->flat.items);
    *list = (struct symbol_list){0};
}

void symbol_list_sort(struct symbol_list *list, bool reverse)
{
    size_t count = list->symbols.count;
    VECTOR_RESERVE(list->by_address, count);
    for (size_t i = 0; i < count; i++) {
        size_t number = reverse ? count - 1 - i : i;
        uint64_t address = list->symbols.items[number].address;
        intervals_add(&list->by_address, address, address, number);
    }
    intervals_sort(&list->by_address);
}

const struct symbol *symbol_list_next_at(const struct symbol_list *list, uint64_t address,
                                         size_t *position)
{
    const interval_vector *sorted = &list->by_address;
    if (*position >= sorted->count || sorted->items[*position].start != address)
        return NULL;
    return &list->symbols.items[sorted->items[(*position)++].owner];
}

bool symbol_is_better(const struct symbol *a, const struct symbol *b)
{
    if (!b)
        return true;
    if (a->rank != b->rank)
        return a->rank > b->rank;
    if (a->name_length != b->name_length)
        return a->name_length < b->name_length;
    int order = strcmp(a->name, b->name) ?: strcmp(a->file ?: "", b->file ?: "");
    return order ? order < 0 : a->limit > b->limit;
}

/* Those that win come later: the shorter of two sizes, and then the better name. */
static int compare_at_one_address(const void *left, const void *right, void *symbols)
{
    const struct symbol *a = (struct symbol *)symbols + ((const struct interval *)left)->owner;
    const struct symbol *b = (struct symbol *)symbols + ((const struct interval *)right)->owner;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return symbol_is_better(a, b) ? 1 : -symbol_is_better(b, a);
}

/* Adds the ranges of the symbols at the address of `*position` in `by_address`, and steps past
 * them. Those without a size are numbered first, so that they lose. */
static void add_ranges_at(struct symbol_list *list, bool is_code, size_t *position,
                          interval_vector *ranges)
{
    struct interval *order = list->by_address.items;
    size_t count = list->by_address.count, first = *position, end = first;
    uint64_t start = order[first].start;
    for (; end < count && order[end].start == start; end++)
        symbol_list_expect(list, &list->by_address, end);
    *position = end;
    if (end - first > 1)
        qsort_r(order + first, end - first, sizeof *order, compare_at_one_address,
                list->symbols.items);
    bool any_sized = list->symbols.items[order[first].owner].size;
    uint64_t next = end < count ? order[end].start : UINT64_MAX;
    for (size_t i = first; i < end; i++) {
        const struct symbol *symbol = &list->symbols.items[order[i].owner];
        uint64_t reach = symbol->limit < next ? symbol->limit : next;
        if (symbol->size)
            intervals_add(ranges, start, start + symbol->size, count + i);
        else if (!any_sized)
            intervals_add(ranges, start, is_code && reach > start ? reach : start + 1, i);
    }
}

/* It goes by batches that end between symbols, which keeps the ranges in the cache. */
void symbol_list_flatten(struct symbol_list *list, bool is_code)
{
    const struct interval *order = list->by_address.items;
    size_t count = list->by_address.count;
    interval_vector ranges = {0}, flat = {0};
    uint64_t reach = 0;
    VECTOR_RESERVE(list->flat, count);
    for (size_t position = 0; position < count;) {
        size_t added = ranges.count;
        add_ranges_at(list, is_code, &position, &ranges);
        for (; added < ranges.count; added++)
            reach = ranges.items[added].end > reach ? ranges.items[added].end : reach;
        if (position < count && (ranges.count < FLATTEN_BATCH || order[position].start < reach))
            continue;
        intervals_flatten(&ranges, &flat);
        for (const struct interval *part = flat.items; flat.count; flat.count--, part++)
            intervals_add(&list->flat, part->start, part->end,
                          order[part->owner - (part->owner < count ? 0 : count)].owner);
        ranges.count = 0;
    }
    free(ranges.items);
    free(flat.items);
}
