#include "client/cli/stored/successors.h"

#include <errno.h>

#include "lib/base/span.h"

static void add(struct successors *successors, struct span former, const char *signature)
{
    struct arena *arena = &successors->arena;
    struct succession *next =
        table_ensure(&successors->by_former, arena, former, sizeof *next, NULL);
    if (!next)
        return;
    for (size_t i = 0; i < next->count; i++)
        if (strcmp(next->signatures[i], signature) == 0)
            return;
    arena_append_text(arena, &next->signatures, &next->count, arena_copy_string(arena, signature));
}

static int read_entry(void *context, const struct catalog_entry *entry)
{
    struct successors *successors = context;
    struct span rest = span_of(entry->fields[CATALOG_FORMERLY]);
    for (struct span former; span_take_part(&rest, " ", &former);)
        if (!span_is_empty(former))
            add(successors, former, entry->fields[CATALOG_SIGNATURE]);
    return successors->arena.failed ? -ENOMEM : 0;
}

int successors_read(struct successors *successors, struct catalog *catalog)
{
    struct catalog_query query = {.range = CATALOG_SIGNED_AGAIN,
                                  .fields = CATALOG_FIELD(SIGNATURE) | CATALOG_FIELD(FORMERLY)};
    return catalog_scan(catalog, &query, read_entry, successors);
}

void successors_deinit(struct successors *successors)
{
    table_deinit(&successors->by_former);
    arena_deinit(&successors->arena);
}

const struct succession *successors_find(const struct successors *successors, const char *former)
{
    return table_get_text(&successors->by_former, former);
}

const char *successors_follow(const struct successors *successors, const char *signature)
{
    const struct succession *next = successors_find(successors, signature);
    return next && next->count == 1 ? *next->signatures : signature;
}

struct catalog_entry successors_apply(const struct successors *successors,
                                      const struct catalog_entry *entry)
{
    struct catalog_entry present = *entry;
    if (entry->state != CATALOG_STORED)
        present.fields[CATALOG_SIGNATURE] =
            successors_follow(successors, entry->fields[CATALOG_SIGNATURE]);
    return present;
}
