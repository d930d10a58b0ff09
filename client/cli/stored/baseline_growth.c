/* A known leak that loses blocks from a further statement counts as new. Its row looks as it always
 * did, so the user is told which statement that is. */
#include "client/cli/stored/baseline.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/report/allocations.h"
#include "lib/report/origin.h"

struct search {
    const char *signature;
    struct span allocation;
    char id[REPORT_ID_TEXT_SIZE];
};

static int take_if_it_has(void *context, const struct catalog_entry *entry)
{
    struct search *search = context;
    const char *list = entry->fields[CATALOG_ALLOCATIONS];
    if (strcmp(entry->fields[CATALOG_SIGNATURE], search->signature) != 0 ||
        !memmem(list, strlen(list), search->allocation.at, ALLOCATION_DIGITS))
        return 0;
    snprintf(search->id, sizeof search->id, "%s", entry->fields[CATALOG_ID]);
    return 1;
}

/* The top function may be a helper that all allocations go through, so its caller is named too. */
static void add_callers(struct buffer *out, const struct report *report,
                        const struct report_stack *stack)
{
    static const char *const words[] = {" in", ", called by"};
    struct stack_walk walk;
    bool has_place = stack_top_walk(report, stack, &walk) != ORIGIN_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(words) && has_place; i++) {
        const struct source_frame *source = walk.place.source;
        if (!source || !source->file)
            return;
        buffer_printf(out, "%s %s (%s:%u)", words[i], walk.name, file_base_name(source->file),
                      source->line);
        has_place = stack_walk_next(&walk);
    }
}

/* Appends nothing if no stored report has the allocation. */
static void add_place(struct buffer *out, struct store *store, struct search *search)
{
    struct catalog_query query = {.range = CATALOG_NEWEST_FIRST,
                                  .fields = CATALOG_FIELD(ID) | CATALOG_FIELD(SIGNATURE) |
                                            CATALOG_FIELD(ALLOCATIONS)};
    AUTO_REPORT struct report report = report_empty();
    if (catalog_scan(&store->catalog, &query, take_if_it_has, search) <= 0 ||
        store_load(store, search->id, REPORT_FINISHED, &report) < 0)
        return;
    const struct report_stack *stack = allocations_find_stack(&report, search->allocation);
    if (stack)
        add_callers(out, &report, stack);
    buffer_printf(out, "; see `symctl show %s`", search->id);
}

void baseline_explain_growth(const struct baseline *baseline, const struct grouping *bugs,
                             struct store *store)
{
    for (size_t i = 0; i < bugs->count; i++) {
        const struct group *group = bugs->groups[i];
        struct search search = {.signature = group->signature};
        if (!baseline_has(baseline, group->signature) ||
            !baseline_find_new_allocation(baseline, group->signature,
                                          buffer_span(&group->allocations), &search.allocation))
            continue;
        AUTO_BUFFER struct buffer place = {0};
        add_place(&place, store, &search);
        log_message("the known leak %s counts as new, since it also loses blocks from a new "
                    "allocation%s. If that is expected, run: symctl baseline %s --add",
                    group->signature, buffer_text(&place), baseline->path);
    }
}
