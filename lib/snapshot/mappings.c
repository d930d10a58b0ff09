#include "lib/snapshot/mappings.h"

#include <stdlib.h>

void mappings_add(struct mappings *mappings, struct mapping mapping, struct span path)
{
    if (mapping.start >= mapping.end)
        return;
    path.end -= span_ends(path, " (deleted)") ? strlen(" (deleted)") : 0;
    mapping.path = arena_copy_span(&mappings->arena, path);
    arena_append_copy(&mappings->arena, &mappings->items, &mappings->count, &mapping,
                      sizeof mapping);
}

static int compare_starts(const void *left, const void *right)
{
    const struct mapping *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

void mappings_sort(struct mappings *mappings)
{
    if (!mappings->count)
        return;
    qsort(mappings->items, mappings->count, sizeof *mappings->items, compare_starts);
    size_t kept = 1;
    for (size_t i = 1; i < mappings->count; i++)
        if (mappings->items[i].start >= mappings->items[kept - 1].end)
            mappings->items[kept++] = mappings->items[i];
    mappings->count = kept;
}

void mappings_parse(struct mappings *mappings, struct span text)
{
    for (struct span line; span_take_line(&text, &line);) {
        struct mapping mapping = {0};
        if (!span_take_hex_digits(&line, &mapping.start) || !span_skip(&line, "-") ||
            !span_take_hex_digits(&line, &mapping.end) || !span_skip(&line, " "))
            continue;
        mapping.is_code = span_find_char(span_before(line, " "), 'x');
        if (span_skip_past(&line, " ") && span_take_hex_digits(&line, &mapping.offset) &&
            span_skip(&line, " ") && span_skip_past(&line, " ") &&
            span_take_decimal(&line, &mapping.inode))
            mappings_add(mappings, mapping, span_trim(line));
    }
    mappings_sort(mappings);
}

static int compare_with_address(const void *address, const void *item)
{
    const struct mapping *mapping = item;
    return *(const uint64_t *)address < mapping->start ? -1
                                                       : *(const uint64_t *)address >= mapping->end;
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    return mappings->count ? bsearch(&address, mappings->items, mappings->count,
                                     sizeof *mappings->items, compare_with_address)
                           : NULL;
}
