#include "daemon/indexer/types/definition.h"

#include <dwarf.h>
#include <string.h>

#include "daemon/indexer/dwarf/unit.h"
#include "lib/base/cleanup.h"

enum {
    SCOPES_MAX = 64
};

/* A search reads much of the file, so each is made once. */
static VECTOR(struct search_result {
    const void *declaration;
    Dwarf_Die definition; /* all zero if there is none */
}) results;

static bool is_definition(Dwarf_Die *type)
{
    return !dwarf_hasattr(type, DW_AT_declaration) && dwarf_hasattr(type, DW_AT_byte_size);
}

/* In a type unit, gcc declares a class in its namespaces, and defines it outside them. */
static bool follow_to_definition(Dwarf_Die *type)
{
    Dwarf_Die own, declaration;
    Dwarf_Attribute attribute;
    if (!is_definition(type) &&
        dwarf_cu_info(type->cu, NULL, NULL, NULL, &own, NULL, NULL, NULL) == 0 && own.addr &&
        dwarf_formref_die(dwarf_attr(&own, DW_AT_specification, &attribute), &declaration) &&
        declaration.addr == type->addr)
        *type = own;
    return is_definition(type);
}

/* `scopes` go from the declaration outward, and the last of them is looked for in `parent`. */
static bool find_in(Dwarf_Die *parent, Dwarf_Die *scopes, int count, Dwarf_Die *found)
{
    const char *wanted = dwarf_diename(&scopes[count - 1]);
    Dwarf_Die child;
    for (int end = !wanted || dwarf_child(parent, &child); !end;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_class = tag == DW_TAG_structure_type || tag == DW_TAG_class_type;
        if ((!is_class && tag != DW_TAG_namespace) || dwarf_hasattr(&child, DW_AT_specification) ||
            strcmp(dwarf_diename(&child) ?: "", wanted) != 0)
            continue;
        *found = child;
        if (count > 1 ? find_in(&child, scopes, count - 1, found)
                      : is_class && follow_to_definition(found))
            return true;
    }
    return false;
}

/* A structure in C can have the same name, and be another type. */
static Dwarf_Die search(Dwarf_Die *declaration)
{
    AUTO_FREE Dwarf_Die *scopes = NULL;
    int count = dwarf_getscopes_die(declaration, &scopes) - 1; /* the last is the unit */
    Dwarf *file = dwarf_cu_getdwarf(declaration->cu);
    Dwarf_Die root, found;
    for (Dwarf_CU *unit = NULL; count > 0 && count <= SCOPES_MAX &&
                                dwarf_get_units(file, unit, &unit, NULL, NULL, &root, NULL) == 0;)
        if (!language_is_c((unsigned)dwarf_srclang(&root)) && find_in(&root, scopes, count, &found))
            return found;
    return (Dwarf_Die){0};
}

bool definition_find(Dwarf_Die *type)
{
    size_t place = 0;
    while (place < results.count && results.items[place].declaration != type->addr)
        place++;
    if (place == results.count) {
        struct search_result result = {type->addr, search(type)};
        *VECTOR_ADD(results) = result;
    }
    *type = results.items[place].definition;
    return type->addr;
}

void definition_forget_all(void)
{
    free(results.items);
    memset(&results, 0, sizeof results);
}
