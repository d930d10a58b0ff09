#include "client/cli/stored/name_set.h"

#include <string.h>

#include "lib/base/json.h"

/* Gives the name's position, or that which it would take. */
static bool find(const struct name_set *set, const char *name, size_t *position)
{
    size_t low = 0;
    for (size_t high = set->count; low < high;) {
        *position = low + (high - low) / 2;
        int order = strcmp(name, set->names[*position]);
        if (order == 0)
            return true;
        if (order < 0)
            high = *position;
        else
            low = *position + 1;
    }
    *position = low;
    return false;
}

bool name_set_has(const struct name_set *set, const char *name)
{
    size_t position;
    return find(set, name, &position);
}

void name_set_add(struct name_set *set, const char *name, size_t limit, struct arena *arena)
{
    size_t low;
    if (find(set, name, &low))
        return;
    if (set->count == limit)
        set->has_more = true;
    else if (!arena_append(arena, &set->names, &set->count, sizeof *set->names))
        return;
    if (low == limit)
        return;
    memmove(set->names + low + 1, set->names + low, (set->count - low - 1) * sizeof *set->names);
    set->names[low] = arena_copy_string(arena, name);
}

json_t *name_set_json(const struct name_set *set)
{
    AUTO_JSON json_t *list = json_array();
    for (size_t i = 0; i < set->count; i++)
        if (json_array_append_new(list, json_text(set->names[i])) < 0)
            return NULL;
    return json_incref(list);
}
