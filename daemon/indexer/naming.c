#include "daemon/indexer/naming.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>

#include "daemon/indexer/dwarf/names.h"
#include "lib/base/cleanup.h"

/* How much of a name is compared with the symbols. */
enum {
    IDENTIFIER_MAX = 256,
    NAME_PARTS_MAX = 64,
};

/* What compilers add to the names of the parts and copies that they make of a function. */
static const char *const copy_suffixes[] = {
    "cold", "part", "isra", "constprop", "localalias", "lto_priv", "llvm", "__uniq", "specialized",
};

void naming_deinit(struct naming *naming)
{
    table_deinit(&naming->dropped);
    table_deinit(&naming->dropped_in_unit);
    buffer_deinit(&naming->text);
}

/* Whether the text from after `dot` to `end` is one of those. */
static bool is_copy_suffix(const char *dot, const char *end)
{
    size_t length = (size_t)(end - dot) - 1;
    for (size_t i = 0; i < COUNT_OF(copy_suffixes); i++)
        if (strncmp(dot + 1, copy_suffixes[i], length) == 0 && !copy_suffixes[i][length])
            return true;
    return false;
}

/* Rust and Go have dots in their own names, as in `mill..part..Cog` and `main.cold`. So a suffix
 * must have a number after it, unless it ends a symbol. */
static size_t length_without_suffix(const char *name, bool is_symbol)
{
    const char *last = NULL;
    for (const char *dot = name; (dot = strchr(dot, '.')); last = dot++)
        if (last && isdigit((unsigned char)dot[1]) && is_copy_suffix(last, dot))
            return (size_t)(last - name);
    const char *end = strchr(last ?: name, '\0');
    return (size_t)((is_symbol && last && is_copy_suffix(last, end) ? last : end) - name);
}

const char *naming_trim(struct naming *naming, const char *name, bool is_symbol)
{
    /* DWARF 2 has no ranges, so strict gcc describes a cold part as a function of its own. */
    static const char cold_prefix[] = "__second_sect_of_";
    if (name && strncmp(name, cold_prefix, strlen(cold_prefix)) == 0)
        name += strlen(cold_prefix);
    size_t length = name ? length_without_suffix(name, is_symbol) : 0;
    if (!length || !name[length])
        return name;
    buffer_clear(&naming->text);
    buffer_add(&naming->text, name, length);
    return memory_text_of(&naming->text);
}

static bool is_named(const struct symbol *symbol, const char *name)
{
    size_t length = strlen(name);
    return strncmp(symbol->name, name, length) == 0 &&
           (!symbol->name[length] || length_without_suffix(symbol->name, true) == length);
}

/* Whether a mangled name has the identifier that `plain` starts with, after its length. */
static bool mentions(const char *mangled, const char *plain)
{
    char part[IDENTIFIER_MAX];
    plain += plain[0] == '~';
    int length = (int)strcspn(plain, "<[ (:,>");
    snprintf(part, sizeof part, "%d%.*s", length, length, plain);
    return length && strstr(mangled, part);
}

/* 0 if the symbol cannot be the function's. Otherwise higher, the more of its name it has. */
static unsigned similarity(const struct symbol *symbol, const struct unit_function *function)
{
    if (!names_is_mangled(symbol->name))
        return is_named(symbol, function->plain_name) ? UINT_MAX : 0;
    unsigned count = 1 + mentions(symbol->name, function->name);
    const char *part = function->name;
    for (int i = 0; i < NAME_PARTS_MAX && (part = strstr(part, "::")); i++)
        count += mentions(symbol->name, part += strlen("::"));
    return count;
}

/* Whether two symbols differ only in a suffix, or as variants of a constructor or destructor. */
static bool name_one_function(const char *a, const char *b)
{
    size_t length = length_without_suffix(a, true);
    if (length != length_without_suffix(b, true))
        return false;
    for (size_t i = 0; i < length; i++)
        if (a[i] != b[i] && !(i && strchr("CDI", a[i - 1]) && isdigit((unsigned char)a[i])))
            return false;
    return true;
}

/* The symbol of a C++ or Rust function that has no linkage name in DWARF. There are several to
 * choose from if functions were folded, and NULL is the answer if the name does not tell which. */
static const struct symbol *find_own_symbol(const struct naming *naming,
                                            const struct unit_function *function)
{
    const struct symbol *best = NULL;
    unsigned highest = 0;
    bool is_ambiguous = false;
    size_t position = naming->position;
    for (const struct symbol *symbol;
         (symbol = symbol_list_next_at(naming->symbols, function->entry, &position));) {
        unsigned found = similarity(symbol, function);
        if (found > highest) {
            highest = found;
            best = symbol;
            is_ambiguous = false;
        } else if (best && found == highest) {
            is_ambiguous |= !name_one_function(symbol->name, best->name);
            best = symbol_is_better(symbol, best) ? symbol : best;
        }
    }
    return is_ambiguous ? NULL : best;
}

static void drop_name(struct table *dropped, const char *name)
{
    if (table_put(dropped, name, strlen(name), dropped) < 0)
        memory_exhausted();
}

static void drop_names(struct table *dropped, const struct unit_tables *unit)
{
    for (size_t i = 0; unit && i < unit->dropped_names.count; i++)
        drop_name(dropped, unit->dropped_names.items[i]);
}

void naming_drop(struct naming *naming, const struct unit_function *function)
{
    if (function->name)
        drop_name(&naming->dropped, function->name);
}

/* A function that was folded into another looks like an alias, but its lines are not there. Only a
 * linker or LTO folds across units, so without those the function's own unit can tell. */
static bool is_other_function(struct naming *naming, const struct unit_tables *unit,
                              struct unit_function *function, const char *name)
{
    if (!naming->linker_can_fold && !unit->is_from_lto) {
        if (naming->latest != unit) {
            table_deinit(&naming->dropped_in_unit);
            drop_names(&naming->dropped_in_unit, naming->latest = unit);
        }
        return table_get(&naming->dropped_in_unit, name, strlen(name));
    }
    function->name_is_uncertain = !naming->has_all_units;
    for (size_t i = 0; !naming->has_dropped && i < naming->units->count; i++)
        drop_names(&naming->dropped, naming->units->items[i]);
    naming->has_dropped = true;
    return table_get(&naming->dropped, name, strlen(name));
}

/* `name` if it is exported or no alias is; otherwise the best exported alias. */
static const char *prefer_exported(struct naming *naming, const struct unit_tables *unit,
                                   struct unit_function *function, const char *name)
{
    const struct symbol *symbol, *alias = NULL;
    size_t position = naming->position;
    while ((symbol = symbol_list_next_at(naming->symbols, function->entry, &position)))
        if (symbol->is_exported && strcmp(symbol->name, name) == 0)
            return name;
    position = naming->position;
    while ((symbol = symbol_list_next_at(naming->symbols, function->entry, &position)))
        if (symbol->is_exported && symbol->is_typed && symbol_is_better(symbol, alias) &&
            !is_other_function(naming, unit, function, symbol->name))
            alias = symbol;
    return alias ? alias->name : name;
}

const char *naming_choose(struct naming *naming, const struct unit_tables *unit,
                          struct unit_function *function)
{
    intervals_count_from(&naming->symbols->by_address, function->entry, &naming->position);
    const struct symbol *own = function->plain_name ? find_own_symbol(naming, function) : NULL;
    size_t position = naming->position;
    for (const struct symbol *symbol;
         !function->name &&
         (symbol = symbol_list_next_at(naming->symbols, function->entry, &position));)
        own = symbol_is_better(symbol, own) ? symbol : own;
    const char *name = naming_trim(naming, own ? own->name : function->name, own);
    return name ? prefer_exported(naming, unit, function, name) : NULL;
}
