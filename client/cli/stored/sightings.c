#include "client/cli/stored/sightings.h"

#include <string.h>

#include "lib/base/json.h"

#define DIGITS "0123456789"

static bool comes_before(struct sighting a, struct sighting b)
{
    return a.first_seen == b.first_seen ? strcmp(a.name, b.name) < 0 : a.first_seen < b.first_seen;
}

void sightings_add(struct sightings *list, const char *name, uint64_t time, struct arena *arena)
{
    if (!*name)
        return;
    struct sighting seen = {name, time};
    size_t place = 0;
    while (place < list->count && strcmp(list->items[place].name, name) != 0)
        place++;
    bool is_listed = place < list->count;
    if (place == SIGHTINGS_MAX) {
        list->has_more = true;
        place--;
    }
    if (place < list->count && !comes_before(seen, list->items[place]))
        return;
    if (place == list->count && !arena_append(arena, &list->items, &list->count, sizeof seen))
        return;
    seen.name = is_listed ? list->items[place].name : arena_copy_string(arena, name);
    for (; place && comes_before(seen, list->items[place - 1]); place--)
        list->items[place] = list->items[place - 1];
    list->items[place] = seen;
}

void sightings_merge(struct sightings *into, const struct sightings *list, struct arena *arena)
{
    into->has_more |= list->has_more;
    for (size_t i = 0; i < list->count; i++)
        sightings_add(into, list->items[i].name, list->items[i].first_seen, arena);
}

/* A version starts with a number and a dot, perhaps after a name: "1.4", "v2.0", "shop-1.4". Other
 * releases, such as the hashes of commits, have no order. */
static bool is_version(const char *release, size_t name_size)
{
    const char *number = release + name_size;
    return strcspn(release, DIGITS) == name_size && number[strspn(number, DIGITS)] == '.';
}

/* "1.4-rc1" comes before "1.4", though it sorts after it. */
static bool is_older(const char *release, const char *other)
{
    size_t name_size = strcspn(release, DIGITS), size = strlen(release);
    if (!is_version(release, name_size) || strncmp(release, other, name_size) != 0 ||
        !is_version(other, name_size))
        return false;
    if (strncmp(release, other, size) == 0 && (other[size] == '-' || other[size] == '~'))
        return false;
    return strverscmp(release, other) < 0;
}

const char *sightings_first_release(const struct sightings *releases)
{
    const char *first = NULL;
    for (size_t i = 0; i < releases->count; i++)
        if (!first || is_older(releases->items[i].name, first))
            first = releases->items[i].name;
    return first;
}

json_t *sightings_json(const struct sightings *list)
{
    AUTO_JSON json_t *names = json_array();
    for (size_t i = 0; i < list->count; i++)
        if (json_array_append_new(names, json_text(list->items[i].name)) < 0)
            return NULL;
    return json_incref(names);
}
