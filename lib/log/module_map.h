/* Finds the module of a report that a line of its log refers to. */
#pragma once

#include "lib/base/table.h"
#include "lib/log/dialect/line.h"
#include "lib/report/report.h"

struct module_map {
    const struct report *report;
    struct module_range *ranges; /* by start, of the modules that there were at first */
    size_t range_count;
    struct table names; /* from a base name to its list of modules */
    struct arena arena; /* `failed` tells that memory ran out */
};

void module_map_init(struct module_map *map, const struct report *report);
void module_map_deinit(struct module_map *map);

/* Makes a module that was added to the report known by its name. */
void module_map_add(struct module_map *map, int number);

enum {
    MODULE_MAP_AMBIGUOUS = -2
};

/* The module's number, REPORT_NO_MODULE, or MODULE_MAP_AMBIGUOUS if several have that name. A
 * module whose build-id or offset contradicts the log is never chosen. */
int module_map_find(const struct module_map *map, const struct place *place);
