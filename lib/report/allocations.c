#include "lib/report/allocations.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/hash.h"

enum {
    ITEM_SIZE = ALLOCATION_DIGITS + 1 /* with its comma */
};

bool allocations_take(struct span *list, struct span *allocation)
{
    struct span rest = *list;
    uint64_t hash;
    if (!span_take_hex_digits(&rest, &hash) || rest.at - list->at != ALLOCATION_DIGITS)
        return false;
    *allocation = span_between(list->at, rest.at);
    span_skip(&rest, ",");
    *list = rest;
    return true;
}

static int compare_items(const void *left, const void *right)
{
    return memcmp(left, right, ALLOCATION_DIGITS);
}

static void insert(struct buffer *list, const char *allocation)
{
    size_t count = (list->size + 1) / ITEM_SIZE;
    if (count && bsearch(allocation, list->data, count, ITEM_SIZE, compare_items))
        return;
    buffer_add_text(list, count ? "," : "");
    buffer_add(list, allocation, ALLOCATION_DIGITS);
    if (list->failed)
        return;
    /* It is now the last, and moves down to its place. */
    char *item = list->data + count * ITEM_SIZE;
    for (; item > list->data && compare_items(item - ITEM_SIZE, allocation) > 0; item -= ITEM_SIZE)
        memcpy(item, item - ITEM_SIZE, ALLOCATION_DIGITS);
    memcpy(item, allocation, ALLOCATION_DIGITS);
    buffer_text(list);
}

void allocations_merge(struct buffer *list, struct span more)
{
    for (struct span allocation; allocations_take(&more, &allocation);)
        insert(list, allocation.at);
}

/* They are sorted first, so that each is inserted at the list's end. */
void allocations_of_report(const struct report *report, struct buffer *list)
{
    AUTO_BUFFER struct buffer found = {0};
    for (size_t i = 0; i < report->stack_count; i++)
        if (report->stacks[i].allocation && !report->stacks[i].leak)
            buffer_printf(&found, "%08" PRIx32 ",", report->stacks[i].allocation);
    if (found.size)
        qsort(found.data, found.size / ITEM_SIZE, ITEM_SIZE, compare_items);
    allocations_merge(list, buffer_span(&found));
    list->failed |= found.failed;
    size_t kept = (size_t)(REPORT_ALLOCATIONS_MAX - 1) * ITEM_SIZE;
    if (list->size < kept + ITEM_SIZE)
        return;
    char rest[ITEM_SIZE];
    snprintf(rest, sizeof rest, "%08" PRIx32,
             (uint32_t)hash_bytes(list->data + kept, list->size - kept));
    list->size = kept - 1;
    insert(list, rest);
}

const struct report_stack *allocations_find_stack(const struct report *report,
                                                  struct span allocation)
{
    uint64_t hash = 0;
    span_take_hex_digits(&allocation, &hash);
    for (size_t i = 0; i < report->stack_count; i++)
        if (report->stacks[i].allocation == hash)
            return &report->stacks[i];
    return NULL;
}
