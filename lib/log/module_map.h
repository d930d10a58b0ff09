/* Finds the module of a report that a line of its log refers to. */
#pragma once

#include "lib/base/table.h"
#include "lib/log/dialect/line.h"
#include "lib/report/resolve.h"

struct module_map {
    struct report *report;
    const struct address_map *by_address;
    struct table names; /* from a base name to its list of modules */
};

void module_map_init(struct module_map *map, struct report *report,
                     const struct address_map *by_address);
void module_map_deinit(struct module_map *map);

/* Makes a module that was added to the report known by its name. */
void module_map_add(struct module_map *map, int number);

enum {
    MODULE_MAP_AMBIGUOUS = -2
};

/* The module's number, REPORT_NO_MODULE, or MODULE_MAP_AMBIGUOUS if several have that name. A
 * module whose build-id or offset contradicts the log is never chosen. */
int module_map_find(const struct module_map *map, const struct place *place);
