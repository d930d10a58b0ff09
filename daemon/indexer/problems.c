#include "daemon/indexer/problems.h"

#include <elfutils/libdwelf.h>

#include "lib/base/file.h"

static void __attribute__((format(printf, 2, 3))) add(struct buffer *out, const char *format, ...)
{
    buffer_add_text(out, out->size ? "; " : "");
    BUFFER_ADD_FORMATTED(out, format);
}

static void describe_missing_dwarf(const struct module *module, const struct symbol_table *symbols,
                                   struct buffer *out)
{
    for (size_t i = 0; i < module->log.steps.count; i++) {
        const struct index_search *step = &module->log.steps.items[i];
        if (step->outcome == SEARCH_REJECTED) {
            add(out, "its debug file %s was rejected: %s", file_base_name(step->path),
                step->detail);
            return;
        }
    }
    GElf_Word crc;
    const char *link = dwelf_elf_gnu_debuglink(module->image.elf, &crc);
    if (module->debug_image.elf)
        add(out, "its debug file has symbols but no DWARF");
    else if (link)
        add(out, "its debug file %s was not found", link);
    else if (symbols->has_full_table)
        add(out, "it has no debug info: it was built without -g, or stripped");
    else
        add(out, "it is stripped, and no debug file was found");
}

void problems_describe_module(const struct module *module, const struct symbol_table *symbols,
                              bool has_lines, struct buffer *out)
{
    if (module->image.damaged)
        add(out, "the file is truncated or damaged");
    if (module->debug_image.damaged || module->alternate_image.damaged)
        add(out, "its debug file is truncated or damaged");
    if (module->missing_alternate)
        add(out, "its dwz file %s is missing or stale", module->missing_alternate);
    if (has_lines || out->size)
        return;
    if (!module->dwarf.sections[DEBUG_INFO].bytes.size)
        describe_missing_dwarf(module, symbols, out);
    else
        add(out, "its debug info has no line numbers");
}

void problems_describe_units(struct unit_tables *const *units, size_t count, struct buffer *out)
{
    size_t damaged = 0, missing = 0;
    const char *first_missing = NULL;
    for (size_t i = 0; i < count; i++) {
        damaged += units[i] && units[i]->damaged;
        if (units[i] && units[i]->missing_dwo && !missing++)
            first_missing = file_base_name(units[i]->missing_dwo);
    }
    if (damaged)
        add(out, "its DWARF is damaged or unsupported in %zu %s", damaged,
            damaged == 1 ? "unit" : "units");
    if (missing == 1)
        add(out, "its split DWARF file %s is missing or stale", first_missing);
    else if (missing)
        add(out, "%zu of its split DWARF files are missing or stale, such as %s", missing,
            first_missing);
}
