#include "lib/report/fields.h"

#include "lib/base/span.h"
#include "lib/report/resolve.h"

/* DWARF has a variable's bare name. Its symbol adds the namespaces and classes. */
static const char *qualify(struct report *report, const char *variable, const char *field)
{
    struct span whole = span_of(variable), bare = span_between(field, field + strcspn(field, ".["));
    const char *last_scope = span_find_last(whole, "::");
    bool adds_scopes = last_scope && !strchr(variable, '(') &&
                       span_equal(span_between(last_scope + 2, whole.end), bare);
    return arena_printf(&report->arena, "%s%s", adds_scopes ? variable : "",
                        adds_scopes ? bare.end : field);
}

int report_find_fields(struct report *report, struct cache *cache)
{
    for (size_t i = 0; i < report->location_count; i++) {
        struct report_location *location = &report->locations[i];
        if (location->kind != LOCATION_GLOBAL || location->module == REPORT_NO_MODULE ||
            location->is_beside || location->offset >= location->size || location->field)
            continue;
        struct report_module *module = &report->modules[location->module];
        const char *field = module->symbols
                                ? cache_find_field(cache, module->symbols, &module->file,
                                                   location->address - module->bias)
                                : NULL;
        location->field = field ? qualify(report, location->name, field) : NULL;
    }
    return report_check_misses(report);
}
