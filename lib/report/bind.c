/* Finding the module that an address lies in. */
#include <errno.h>
#include <stdlib.h>

#include "lib/report/resolve.h"

struct span {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this span and those before it */
    int module;
};

struct address_map {
    struct span *spans;
    size_t count;
    size_t path_bytes; /* of the modules of all addresses bound so far */
};

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    return a->start != b->start ? (a->start < b->start ? -1 : 1) : a->module - b->module;
}

static struct address_map map_modules(struct report *report)
{
    struct span *spans = arena_allocate(&report->arena, report->module_count, sizeof *spans);
    if (!spans)
        return (struct address_map){0};
    for (size_t i = 0; i < report->module_count; i++)
        spans[i] = (struct span){report->modules[i].start, report->modules[i].end, 0, (int)i};
    qsort(spans, report->module_count, sizeof *spans, compare_spans);
    uint64_t reach = 0;
    for (size_t i = 0; i < report->module_count; i++)
        spans[i].reach = reach = spans[i].end > reach ? spans[i].end : reach;
    return (struct address_map){spans, report->module_count, 0};
}

static int find_module(const struct address_map *map, uint64_t address)
{
    size_t low = 0, high = map->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (map->spans[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    int found = REPORT_NO_MODULE;
    for (size_t i = low; i > 0 && map->spans[i - 1].reach > address; i--) {
        const struct span *span = &map->spans[i - 1];
        if (span->end > address && (found == REPORT_NO_MODULE || span->module < found))
            found = span->module;
    }
    return found;
}

static void bind(struct report *report, struct address_map *map, int *module, uint64_t address)
{
    if (*module == REPORT_NO_MODULE)
        *module = find_module(map, address);
    if (*module == REPORT_NO_MODULE || map->path_bytes > REPORT_NAMES_MAX)
        return;
    report->modules[*module].referenced = true;
    map->path_bytes += strlen(report->modules[*module].file.path);
    if (map->path_bytes > REPORT_NAMES_MAX)
        report_fail(report, -E2BIG, "the paths of the frames' modules come to more than %d bytes",
                    REPORT_NAMES_MAX);
}

void report_bind_modules(struct report *report)
{
    struct address_map map = map_modules(report);
    for (size_t i = 0; i < report->stack_count; i++) {
        for (size_t j = 0; j < report->stacks[i].frame_count; j++) {
            struct report_frame *frame = &report->stacks[i].frames[j];
            /* A call can be the last instruction of its module. */
            bind(report, &map, &frame->module, frame->pc - (frame->kind == FRAME_RETURN));
        }
    }
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        if (location->placeholder)
            bind(report, &map, &location->module, location->address);
    }
}
