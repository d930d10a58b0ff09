#include "lib/filter/offsets.h"

#include "lib/base/hash.h"
#include "lib/report/plain_name.h"
#include "lib/symbols/demangle.h"

enum {
    REMEMBERED_FUNCTIONS_MAX = 100 * 1000,
};

/* The places that a function's name allows. */
struct candidates {
    unsigned count;
    uint64_t address;
};

const char offsets_other_build[] = "the addresses in the log do not fit it, so it is another build";

static uint64_t page_of(uint64_t address)
{
    return address - address % PAGE_SIZE_MIN;
}

/* How far into the symbol the place can be, given its position in a page: the first of the
 * distances, which are a page apart. A call can be the last instruction of its function. */
static uint64_t first_distance(const struct index_symbol *symbol, const struct place *place)
{
    if (place->base == BASE_SYMBOL)
        return (place->address - place->offset - symbol->address) % PAGE_SIZE_MIN ? UINT64_MAX
                                                                                  : place->offset;
    uint64_t distance = (place->address - symbol->address) % PAGE_SIZE_MIN;
    return distance <= symbol->size ? distance : UINT64_MAX;
}

static void add_candidate(struct candidates *found, const struct index_symbol *symbol,
                          const struct place *place)
{
    uint64_t distance = first_distance(symbol, place);
    if (distance == UINT64_MAX)
        return;
    found->count += !found->count || found->address != symbol->address + distance;
    found->count += place->base != BASE_SYMBOL && symbol->size - distance >= PAGE_SIZE_MIN;
    found->address = symbol->address + distance;
}

static uint32_t key_of_plain(const char *plain)
{
    return (uint32_t)hash_bytes(plain, strlen(plain));
}

static const char *plain_symbol_name(const char *name, char plain[PLAIN_NAME_SIZE])
{
    AUTO_BUFFER struct buffer readable = {0};
    return plain_name(demangle(name, DEMANGLE_FULL, &readable) ? buffer_text(&readable) : name,
                      plain);
}

/* It does not ask `names`, which would remember the readable form of each. */
static uint32_t key_of_stored(struct symbols *names, const char *name)
{
    char plain[PLAIN_NAME_SIZE];
    (void)names;
    return key_of_plain(plain_symbol_name(name, plain));
}

/* Producers demangle each in their own way, but agree on the scopes and the name. */
static struct candidates find_demangled(struct local_module *module, const struct place *place,
                                        const char *function)
{
    char wanted[PLAIN_NAME_SIZE], plain[PLAIN_NAME_SIZE];
    struct span last = span_of(plain_name(function, wanted));
    while (span_skip_past(&last, "::"))
        continue;
    span_skip(&last, "~");
    const char *identifier = span_starts(last, "operator") || span_starts(last, "{") ? "" : last.at;
    struct candidates found = {0};
    struct symbol_search search =
        symbol_groups_search(&module->groups, module->names, key_of_stored, key_of_plain(wanted));
    for (struct index_symbol symbol; symbol_search_next(&search, &symbol) > 0;)
        if (first_distance(&symbol, place) != UINT64_MAX && strstr(symbol.name, identifier) &&
            strcmp(plain_symbol_name(symbol.name, plain), wanted) == 0)
            add_candidate(&found, &symbol, place);
    return found;
}

/* The search through all symbols is done once for each name and position in a page. */
static struct candidates recall_demangled(struct found_module *module, const struct place *place,
                                          const char *function)
{
    AUTO_BUFFER struct buffer key = {0};
    uint64_t facts[] = {place->address % PAGE_SIZE_MIN, place->base, place->offset};
    buffer_add(&key, facts, sizeof facts);
    buffer_add_text(&key, function);
    struct candidates *known = table_get(&module->functions, key.data, key.size);
    if (known)
        return *known;
    struct candidates found = find_demangled(&module->local, place, function);
    if (module->functions.count < REMEMBERED_FUNCTIONS_MAX &&
        (known = table_ensure(&module->functions, &module->finder->arena, buffer_span(&key),
                              sizeof *known, NULL)))
        *known = found;
    return found;
}

static struct candidates find_by_function(struct found_module *module, const struct place *place)
{
    struct candidates found = {0};
    struct index *names =
        span_is_empty(place->function) ? NULL : local_module_names(&module->local);
    if (!names)
        return found;
    AUTO_BUFFER struct buffer name = {0};
    buffer_add_span(&name, place->function);
    if (span_ends(place->function, ")") || span_find_char(place->function, '('))
        return recall_demangled(module, place, buffer_text(&name));
    struct index_symbol symbol;
    for (size_t i = 0; index_find_symbol(names, buffer_text(&name), i, &symbol) > 0; i++)
        add_candidate(&found, &symbol, place);
    return found;
}

bool offsets_has_symbol_at(struct found_module *module, const struct place *place, uint64_t address)
{
    struct place linked = {.base = BASE_NONE, .address = address, .function = place->function};
    struct candidates found = find_by_function(module, &linked);
    return found.count > 1 || (found.count && found.address == address);
}

uint64_t offsets_code_size(const struct found_module *module)
{
    return page_of(module->info.code_end + PAGE_SIZE_MIN - 1) - page_of(module->info.code_start);
}

static bool has_symbols(struct found_module *module)
{
    struct index *names = local_module_names(&module->local);
    return names && index_info(names)->has_symbols;
}

static bool is_stub(struct found_module *module, uint64_t address)
{
    struct index *names = local_module_names(&module->local);
    struct index_section section;
    for (size_t i = 0; names && index_get_section(names, i, &section) > 0; i++)
        if (address - section.address < section.size && strstr(section.name, "plt"))
            return true;
    return false;
}

static bool is_loaded(const struct index_info *info, uint64_t address)
{
    return address >= info->load_start && address <= info->load_end;
}

const char *offsets_find(struct found_module *module, const struct place *place, uint64_t *address)
{
    const struct index_info *info = &module->info;
    struct candidates found;
    switch (place->base) {
    case BASE_LINK:
        *address = place->offset;
        return NULL;
    case BASE_NONE:
        if (!offsets_find_in_program(module, place, 0, address) && offsets_can_move(module))
            return "the log does not show where it was loaded";
        break;
    case BASE_SYMBOL:
        found = find_by_function(module, place);
        if (found.count > 1)
            return "several of its symbols fit the frame";
        /* A program that cannot move has the names of other modules' functions at its stubs. */
        if (!found.count && !offsets_can_move(module) && is_stub(module, place->address)) {
            *address = place->address;
            break;
        }
        if (!found.count)
            return has_symbols(module) ? offsets_other_build : "it has no symbols";
        *address = found.address;
        break;
    case BASE_FIRST_PAGE:
        *address = page_of(info->load_start) + place->offset;
        break;
    case BASE_FILE:
        *address = place->offset - info->code_offset + info->code_start;
        if (*address < info->code_start || *address >= info->code_end)
            return "the offset in the log is not in its code";
        break;
    default:
        *address = page_of(info->code_start) + place->offset;
        if (place->mapping_size != offsets_code_size(module))
            return "the mapping in the log is not the size of its code, so where it was loaded is "
                   "unknown";
    }
    bool fits = (place->address - *address) % PAGE_SIZE_MIN == 0 && is_loaded(info, *address);
    return fits ? NULL : offsets_other_build;
}

bool offsets_find_in_program(struct found_module *program, const struct place *place,
                             uint64_t load_address, uint64_t *address)
{
    if (offsets_can_move(program) && !load_address) {
        struct candidates found = find_by_function(program, place);
        *address = found.address;
        return found.count == 1;
    }
    *address = place->address - (offsets_can_move(program) ? load_address : 0);
    return is_loaded(&program->info, *address);
}
