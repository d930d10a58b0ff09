#include "client/dropin/names.h"

#include "lib/base/hash.h"

static bool reads_as(struct symbols *names, const char *stored, const char *wanted)
{
    const char *readable = symbols_demangle(names, stored);
    size_t length = strlen(wanted);
    /* A compiler's copy, such as f.cold, is only found by its whole name. */
    return readable != stored && strncmp(readable, wanted, length) == 0 &&
           (!readable[length] ||
            (readable[length] == '(' && !strchr(stored, '.') && !strstr(readable + length, ")::")));
}

/* A name can be asked for with its parameters or without. */
static uint32_t key_of_readable(const char *name)
{
    return (uint32_t)hash_bytes(name, strcspn(name, "("));
}

static uint32_t key_of_stored(struct symbols *names, const char *name)
{
    return key_of_readable(symbols_demangle(names, name));
}

static int find_symbol(struct local_module *module, const char *name, size_t number,
                       struct index_symbol *symbol)
{
    struct symbols *names = module->names;
    struct index *index = symbols_index(names);
    int found = index_find_symbol(index, name, 0, symbol);
    if (found)
        return found < 0 ? found : index_find_symbol(index, name, number, symbol);
    struct symbol_search search =
        symbol_groups_search(&module->groups, names, key_of_stored, key_of_readable(name));
    while ((found = symbol_search_next(&search, symbol)) > 0)
        if (reads_as(names, symbol->name, name) && number-- == 0)
            break;
    return found;
}

bool names_find_symbol(struct local_module *module, const char *name, size_t number,
                       uint64_t *address)
{
    struct index_symbol symbol;
    int found = 0;
    while (local_module_has_names(module, found) &&
           (found = find_symbol(module, name, number, &symbol)) < 0)
        continue;
    if (found > 0)
        *address = symbol.address;
    return found > 0;
}

static int find_section(struct index *index, const char *name, struct index_section *section)
{
    int found;
    for (size_t i = 0; (found = index_get_section(index, i, section)) > 0; i++)
        if (strcmp(section->name, name) == 0)
            break;
    section->name = NULL;
    return found;
}

bool names_find_section(struct local_module *module, const char *name,
                        struct index_section *section)
{
    int found = 0;
    while (local_module_has_names(module, found) &&
           (found = find_section(symbols_index(module->names), name, section)) < 0)
        continue;
    return found > 0;
}

uint64_t names_shown_address(const struct local_module *module, uint64_t address)
{
    struct index *index = module->symbols ? symbols_index(module->symbols) : NULL;
    return index ? index_section_offset(index, address) : address;
}
