#include "lib/log/module_map.h"

#include "lib/base/hex.h"

enum {
    NAMESAKES_MAX = 64 /* more modules with one base name are found by address only */
};

struct namesake {
    int number;
    unsigned count; /* of the list from here on */
    struct namesake *next;
};

void module_map_add(struct module_map *map, int number)
{
    struct span name = span_base_name(span_of(map->report->modules[number].file.path));
    struct namesake *next = table_get(&map->names, name.at, span_size(name));
    struct namesake *first = arena_allocate(&map->report->arena, 1, sizeof *first);
    if (!first)
        return;
    *first = (struct namesake){number, next ? next->count + 1 : 1, next};
    map->report->arena.failed |= table_put(&map->names, name.at, span_size(name), first) < 0;
}

void module_map_init(struct module_map *map, struct report *report,
                     const struct address_map *by_address)
{
    *map = (struct module_map){report, by_address, {0}};
    for (int i = 0; i < (int)report->module_count; i++)
        module_map_add(map, i);
}

void module_map_deinit(struct module_map *map)
{
    table_deinit(&map->names);
}

static bool agrees(const struct report_module *module, const struct place *place)
{
    if (place->has_address && !span_is_empty(place->module) &&
        place->address - module->bias != place->offset)
        return false;
    const struct build_id *known = &module->file.build_id;
    if (span_is_empty(place->build_id) || !known->size)
        return true;
    char text[BUILD_ID_TEXT_SIZE];
    return span_is(place->build_id, hex_encode(known->bytes, known->size, text));
}

static int find_by_name(const struct module_map *map, const struct place *place)
{
    struct span name = span_base_name(place->module);
    const struct namesake *entry = table_get(&map->names, name.at, span_size(name));
    if (entry && entry->count > NAMESAKES_MAX)
        return MODULE_MAP_AMBIGUOUS;
    int found = REPORT_NO_MODULE;
    for (; entry; entry = entry->next) {
        const struct report_module *module = &map->report->modules[entry->number];
        if (span_is(place->module, module->file.path) && agrees(module, place))
            return entry->number;
        /* Either may be a base name: ThreadSanitizer's frames have no more. */
        bool named = name.at == place->module.at || span_is(name, module->file.path);
        if (named && agrees(module, place))
            found = found == REPORT_NO_MODULE ? entry->number : MODULE_MAP_AMBIGUOUS;
    }
    return found;
}

int module_map_find(const struct module_map *map, const struct place *place)
{
    int number =
        place->has_address ? address_map_find(map->by_address, place->address) : REPORT_NO_MODULE;
    if (number >= 0 && agrees(&map->report->modules[number], place))
        return number;
    return span_is_empty(place->module) ? REPORT_NO_MODULE : find_by_name(map, place);
}
