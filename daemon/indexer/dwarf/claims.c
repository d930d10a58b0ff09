#include "daemon/indexer/dwarf/claims.h"

#include "daemon/indexer/dwarf/lists.h"

enum {
    PADDING_MAX = 16,
    RELEASE_UNITS = 64, /* each leaves a few hundred KiB mapped */
};

bool claims_read(const struct die *root, const interval_vector *code, size_t owner,
                 interval_vector *ranges)
{
    struct unit *unit = root->unit;
    lists_add_ranges(root, code, owner, ranges);
    if (unit->damaged)
        return false;
    /* Strict DWARF 2 has no lists, so there a unit cannot name a second section. */
    if (die_has(root, SLOT_RANGES) || (die_has(root, SLOT_HIGH_PC) && unit->format.version > 2))
        return true;
    unit_open_rest(unit);
    return !unit->abbreviations->has_code && !line_program_exists(unit);
}

/* A unit can have a range for each function. Claiming their padding too costs at worst a unit that
 * is read in vain. */
static void join_from(interval_vector *ranges, size_t first)
{
    struct interval *items = ranges->items;
    size_t last = first;
    for (size_t i = first + 1; i < ranges->count; i++) {
        if (items[i].start >= items[last].end && items[i].start - items[last].end < PADDING_MAX)
            items[last].end = items[i].end;
        else
            items[++last] = items[i];
    }
    ranges->count = first < ranges->count ? last + 1 : first;
}

static void add_unit(struct claims *claims, struct unit *unit, struct debug_file *file,
                     struct interval extent, const interval_vector *code)
{
    size_t number = claims->unit_count++, before = claims->code.count;
    struct die root;
    bool is_open = unit_open_root(unit, file, extent, &root);
    if (is_open)
        intervals_add(&claims->address_bases, unit->address_base, 0, number);
    claims->skeleton_count += is_open && unit->dwo_name;
    if (is_open ? !unit_can_have_code(&root) : unit_is_padding(extent))
        return;
    if (!is_open || !claims_read(&root, code, number, &claims->code))
        intervals_add(&claims->code, EVERY_ADDRESS.start, EVERY_ADDRESS.end, number);
    join_from(&claims->code, before);
    if (is_open && !claims->has_lines && claims->code.count > before)
        claims->has_lines = line_program_exists(unit);
}

void claims_init(struct claims *claims, struct debug_file *file, const interval_vector *code)
{
    *claims = (struct claims){0};
    struct unit unit = {0};
    for (struct interval extent; debug_file_get_unit(file, claims->unit_count, &extent);) {
        add_unit(claims, &unit, file, extent, code);
        if (claims->unit_count % RELEASE_UNITS == 0)
            debug_file_release(file);
    }
    debug_file_release(file);
    intervals_sort(&claims->address_bases);
    unit_deinit(&unit);
}

void claims_deinit(struct claims *claims)
{
    intervals_deinit(&claims->code);
    intervals_deinit(&claims->address_bases);
}
