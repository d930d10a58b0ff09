#include "lib/log/module_map.h"

#include <stdlib.h>

#include "lib/base/hex.h"

enum {
    NAMESAKES_MAX = 64 /* more modules with one base name are found by address only */
};

struct module_range {
    uint64_t start;
    int number;
};

struct namesake {
    int number;
    unsigned count; /* of the list from here on */
    struct namesake *next;
};

static int compare_ranges(const void *left, const void *right)
{
    const struct module_range *a = left, *b = right;
    return a->start != b->start ? (a->start > b->start) - (a->start < b->start)
                                : b->number - a->number;
}

void module_map_add(struct module_map *map, int number)
{
    struct span name = span_base_name(span_of(map->report->modules[number].file.path));
    struct namesake *next = table_get(&map->names, name.at, span_size(name));
    struct namesake *first = arena_allocate(&map->arena, 1, sizeof *first);
    if (!first)
        return;
    *first = (struct namesake){number, next ? next->count + 1 : 1, next};
    map->arena.failed |= table_put(&map->names, name.at, span_size(name), first) < 0;
}

void module_map_init(struct module_map *map, const struct report *report)
{
    *map = (struct module_map){.report = report};
    map->ranges = arena_allocate(&map->arena, report->module_count + 1, sizeof *map->ranges);
    if (!map->ranges)
        return;
    for (int i = 0; i < (int)report->module_count; i++) {
        module_map_add(map, i);
        if (report->modules[i].start < report->modules[i].end)
            map->ranges[map->range_count++] = (struct module_range){report->modules[i].start, i};
    }
    qsort(map->ranges, map->range_count, sizeof *map->ranges, compare_ranges);
}

void module_map_deinit(struct module_map *map)
{
    table_deinit(&map->names);
    arena_deinit(&map->arena);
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

static int find_by_address(const struct module_map *map, const struct place *place)
{
    size_t low = 0, high = map->range_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->ranges[middle].start <= place->address)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return REPORT_NO_MODULE;
    int number = map->ranges[low - 1].number;
    const struct report_module *module = &map->report->modules[number];
    return place->address < module->end && agrees(module, place) ? number : REPORT_NO_MODULE;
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
        /* Either may be a base name: ThreadSanitizer's frames have no more. */
        bool named = name.at == place->module.at || span_is(name, module->file.path) ||
                     span_is(place->module, module->file.path);
        if (named && agrees(module, place))
            found = found == REPORT_NO_MODULE ? entry->number : MODULE_MAP_AMBIGUOUS;
    }
    return found;
}

int module_map_find(const struct module_map *map, const struct place *place)
{
    int number = place->has_address ? find_by_address(map, place) : REPORT_NO_MODULE;
    return number >= 0 || span_is_empty(place->module) ? number : find_by_name(map, place);
}
