/* Finding the module that an address lies in. */
#include <errno.h>
#include <stdlib.h>

#include "lib/report/resolve.h"

struct module_extent {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this one and those before it */
    int module;
};

static int compare_extents(const void *left, const void *right)
{
    const struct module_extent *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : a->module - b->module;
}

struct address_map report_map_modules(struct report *report)
{
    struct module_extent *extents =
        arena_allocate(&report->arena, report->module_count, sizeof *extents);
    if (!extents)
        return (struct address_map){0};
    for (size_t i = 0; i < report->module_count; i++)
        extents[i] =
            (struct module_extent){report->modules[i].start, report->modules[i].end, 0, (int)i};
    qsort(extents, report->module_count, sizeof *extents, compare_extents);
    uint64_t reach = 0;
    for (size_t i = 0; i < report->module_count; i++)
        extents[i].reach = reach = extents[i].end > reach ? extents[i].end : reach;
    return (struct address_map){extents, report->module_count};
}

int address_map_find(const struct address_map *map, uint64_t address)
{
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->extents[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    int found = REPORT_NO_MODULE;
    for (size_t i = low; i > 0 && map->extents[i - 1].reach > address; i--) {
        const struct module_extent *extent = &map->extents[i - 1];
        if (extent->end > address && (found == REPORT_NO_MODULE || extent->module < found))
            found = extent->module;
    }
    return found;
}

/* `path_bytes` counts the paths of the modules of all addresses that were bound. */
static void bind(struct report *report, const struct address_map *map, size_t *path_bytes,
                 int *module, uint64_t address)
{
    if (*module == REPORT_NO_MODULE)
        *module = address_map_find(map, address);
    if (*module == REPORT_NO_MODULE || *path_bytes > REPORT_NAMES_MAX)
        return;
    report->modules[*module].referenced = true;
    *path_bytes += strlen(report->modules[*module].file.path);
    if (*path_bytes > REPORT_NAMES_MAX)
        report_fail(report, -E2BIG, "the paths of the frames' modules come to more than %d bytes",
                    REPORT_NAMES_MAX);
}

void report_bind_modules(struct report *report)
{
    struct address_map map = report_map_modules(report);
    size_t path_bytes = 0;
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            struct report_frame *frame = &report->stacks[i].frames[j];
            /* A call can be the last instruction of its module. */
            bind(report, &map, &path_bytes, &frame->module,
                 frame->pc - (frame->kind == FRAME_RETURN));
        }
    }
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        /* A global that is named already needs its module's symbols for its field. */
        if (location->placeholder ||
            (location->kind == LOCATION_GLOBAL && location->module != REPORT_NO_MODULE))
            bind(report, &map, &path_bytes, &location->module, location->address);
    }
}
