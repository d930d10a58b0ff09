#include "client/cli/stored/successors.h"

#include <errno.h>

static int add(struct successors *successors, const char *former, size_t size,
               const char *signature)
{
    struct arena *arena = &successors->arena;
    struct succession *next = table_get(&successors->by_former, former, size);
    if (!next) {
        next = arena_allocate(arena, 1, sizeof *next);
        const char *key = arena_copy_text(arena, former, size);
        if (arena->failed || table_put(&successors->by_former, key, size, next) < 0)
            return -ENOMEM;
    }
    for (size_t i = 0; i < next->count; i++)
        if (strcmp(next->signatures[i], signature) == 0)
            return 0;
    arena_append_text(arena, &next->signatures, &next->count, arena_printf(arena, "%s", signature));
    return arena->failed ? -ENOMEM : 0;
}

static int read_entry(void *successors, const struct catalog_entry *entry)
{
    const char *rest = entry->fields[CATALOG_FORMERLY];
    int error = 0;
    while (error == 0 && *(rest += strspn(rest, " "))) {
        size_t size = strcspn(rest, " ");
        error = add(successors, rest, size, entry->fields[CATALOG_SIGNATURE]);
        rest += size;
    }
    return error;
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
    return table_get(&successors->by_former, former, strlen(former));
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
