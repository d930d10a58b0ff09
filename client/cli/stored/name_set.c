#include "client/cli/stored/name_set.h"

#include <string.h>

#include "lib/base/json.h"

void name_set_add(struct name_set *set, const char *name, size_t limit, struct arena *arena)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order = strcmp(name, set->names[middle]);
        if (order == 0)
            return;
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    if (set->count == limit)
        set->has_more = true;
    else if (!arena_append(arena, &set->names, &set->count, sizeof *set->names))
        return;
    if (low == limit)
        return;
    memmove(set->names + low + 1, set->names + low, (set->count - low - 1) * sizeof *set->names);
    set->names[low] = arena_copy_text(arena, name, strlen(name));
}

json_t *name_set_json(const struct name_set *set)
{
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < set->count; i++)
        if (json_array_append_new(list, json_text(set->names[i])) < 0)
            return NULL;
    return json_incref(list);
}
