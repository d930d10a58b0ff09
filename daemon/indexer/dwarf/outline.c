/* The one pass over all DIEs of a unit, and the indexer's hottest loop. It reads no values. */
#include <sys/param.h>

#include "daemon/indexer/dwarf/unit.h"

#define NO_PARENT UINT32_MAX

enum {
    NESTING_MAX = 4096,
    FETCHED_AHEAD = 1024,
    STRETCH_SIZE = 4096, /* so many bytes are walked after one check of the outline's room */
    USUAL_BYTES_AN_ENTRY = 24,
};

static inline void skip_values(struct cursor *cursor, const struct abbreviations *table,
                               const struct plan *plan, struct format format)
{
    for (uint32_t i = 0; i < plan->step_count; i++) {
        const struct step *step = &table->skip_steps.items[plan->first_step + i];
        cursor_bytes(cursor, step->gap);
        if (step->form.storage == STORAGE_BLOCK && !step->form.size)
            cursor_bytes(cursor, cursor_uleb(cursor));
        else
            form_read(cursor, step->form, format);
    }
    cursor_bytes(cursor, plan->tail);
}

static inline bool can_jump(const struct unit *unit, const struct abbreviation *abbreviation)
{
    return abbreviation->jump == JUMP_ALWAYS ||
           (abbreviation->jump == JUMP_IN_C && language_is_c(unit->language));
}

/* The cursor has just passed a DW_AT_sibling. */
static inline void jump_to_sibling(struct cursor *cursor, const struct unit *unit)
{
    uint64_t here = (uint64_t)(cursor->at - unit->bytes.at);
    struct cursor attribute = unit_cursor(unit, here - sizeof(uint32_t));
    cursor_bytes(cursor, cursor_u32(&attribute) - here);
}

/* Passes a DIE that has no stride in the table, and returns the one that it had. After damage,
 * `offset` is past the unit. */
static inline struct stride pass_by_plan(const struct unit *unit, size_t *offset)
{
    struct cursor cursor = unit->bytes;
    cursor.at += *offset;
    uint64_t code = cursor_uleb(&cursor);
    const struct abbreviation *abbreviation = abbreviations_find(unit->abbreviations, code);
    struct stride stride = unit->abbreviations->strides[0];
    if (abbreviation) {
        skip_values(&cursor, unit->abbreviations, &abbreviation->skip, unit->format);
        stride = (struct stride){.depth_change = (int8_t)abbreviation->has_children,
                                 .role = abbreviation->role};
    } else if (code) {
        cursor_fail(&cursor);
    }
    if (abbreviation && can_jump(unit, abbreviation)) {
        jump_to_sibling(&cursor, unit);
        stride = (struct stride){0};
    }
    *offset = (size_t)(cursor.at - unit->bytes.at) + cursor.failed;
    return stride;
}

struct walk {
    struct cursor cursor;
    int depth, least_depth;
};

/* What kind of DIE comes next is hard to predict. So all kinds take the same steps, the end of a
 * list of children too: an entry is written for each, and kept only by being counted. */
static void walk_stretch(struct walk *walk, struct unit *unit)
{
    VECTOR_RESERVE(unit->outline, STRETCH_SIZE + 1);
    struct outline_entry *entry = unit->outline.items + unit->outline.count;
    const struct stride *strides = unit->abbreviations->strides;
    const unsigned last_role = unit->cache->with_locals ? ROLE_VARIABLE : ROLE_STORED_VARIABLE;
    const uint8_t *bytes = unit->bytes.at;
    size_t offset = (size_t)(walk->cursor.at - bytes);
    const size_t end = offset + MIN(cursor_left(&walk->cursor), STRETCH_SIZE);
    int depth = walk->depth, least = walk->least_depth;
    while (offset < end && (unsigned)depth <= NESTING_MAX) {
        __builtin_prefetch(bytes + offset + FETCHED_AHEAD);
        entry->offset = (uint32_t)offset;
        struct stride stride = strides[bytes[offset]];
        if (__builtin_expect(stride.size, 1))
            offset += stride.size;
        else if (stride.number_offset && offset + stride.number_offset < end &&
                 bytes[offset + stride.number_offset] < 0x80)
            offset += (size_t)stride.least_size +
                      (bytes[offset + stride.number_offset] & stride.length_mask);
        else
            stride = pass_by_plan(unit, &offset);
        least = MIN(least, depth);
        entry->depth = (uint16_t)depth;
        entry->least_depth = (uint16_t)least;
        entry->role = stride.role;
        int is_listed = stride.role - 1U < last_role;
        entry += is_listed;
        least |= -is_listed & INT16_MAX;
        depth += stride.depth_change;
    }
    unit->outline.count = (size_t)(entry - unit->outline.items);
    *walk = (struct walk){unit_cursor(unit, offset), MAX(depth, 0), least};
    if (depth > NESTING_MAX)
        cursor_fail(&walk->cursor);
}

void unit_make_outline(struct unit *unit)
{
    if (unit->has_outline)
        return;
    unit->has_outline = true;
    unit->outline.count = unit->parents.count = 0;
    VECTOR_RESERVE(unit->outline, cursor_left(&unit->bytes) / USUAL_BYTES_AN_ENTRY);
    struct walk walk = {.cursor = unit_cursor(unit, unit->first_die)};
    while (cursor_left(&walk.cursor))
        walk_stretch(&walk, unit);
    unit->damaged |= walk.cursor.failed;
}

uint32_t outline_pass(const struct unit *unit, uint32_t number)
{
    uint32_t next = number + 1;
    while (outline_is_still_in(unit, next, number))
        next++;
    return next;
}

/* Few names need their parents, so many units never get here. */
static void find_parents(struct unit *unit)
{
    VECTOR_RESERVE(unit->parents, unit->outline.count);
    uint32_t *parents = unit->parents.items;
    for (uint32_t i = 0; i < unit->outline.count; i++) {
        uint32_t parent = i - 1;
        while (parent != NO_PARENT && !outline_is_still_in(unit, i, parent))
            parent = parents[parent];
        parents[i] = parent;
    }
    unit->parents.count = unit->outline.count;
}

static int compare_offsets(const void *offset, const void *entry)
{
    uint64_t a = *(const uint64_t *)offset, b = ((const struct outline_entry *)entry)->offset;
    return (a > b) - (a < b);
}

bool die_read_parent(const struct die *die, struct die *parent)
{
    struct unit *unit = die->unit;
    unit_make_outline(unit);
    const struct outline_entry *outline = unit->outline.items;
    const struct outline_entry *entry =
        bsearch(&die->offset, outline, unit->outline.count, sizeof *entry, compare_offsets);
    if (!entry)
        return false;
    if (!unit->parents.count)
        find_parents(unit);
    uint32_t number = unit->parents.items[entry - outline];
    return number != NO_PARENT && die_read(unit, outline[number].offset, parent);
}
