/* The one pass over all DIEs of a unit, and the indexer's hottest loop. It reads no values. */
#include "daemon/indexer/dwarf/unit.h"

enum {
    NESTING_MAX = 4096,
    FETCHED_AHEAD = 1024,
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

/* The cursor has just passed a DW_AT_sibling. */
static inline void jump_to_sibling(struct cursor *cursor, const struct unit *unit)
{
    uint64_t here = (uint64_t)(cursor->at - unit->bytes.at);
    struct cursor attribute = unit_cursor(unit, here - sizeof(uint32_t));
    cursor_bytes(cursor, cursor_u32(&attribute) - here);
}

/* Passes a DIE that has no stride in the table, and returns the one that it had. */
static inline struct stride pass_by_plan(struct cursor *cursor, const struct unit *unit,
                                         unsigned first_jump)
{
    uint64_t code = cursor_uleb(cursor);
    const struct abbreviation *abbreviation = abbreviations_find(unit->abbreviations, code);
    if (!abbreviation) {
        if (code)
            cursor_fail(cursor);
        return unit->abbreviations->strides[0];
    }
    skip_values(cursor, unit->abbreviations, &abbreviation->skip, unit->format);
    if (abbreviation->jump < first_jump)
        return (struct stride){0, (int8_t)abbreviation->has_children, abbreviation->role};
    jump_to_sibling(cursor, unit);
    return (struct stride){0};
}

/* What kind of DIE comes next is hard to predict. So all kinds take the same steps, the end of a
 * list of children too: an entry is written for each, and kept only by being counted. */
void unit_make_outline(struct unit *unit)
{
    if (unit->has_outline)
        return;
    unit->has_outline = true;
    const struct stride *strides = unit->abbreviations->strides;
    const unsigned last_role = unit->cache->with_locals ? ROLE_VARIABLE : ROLE_STORED_VARIABLE;
    const unsigned first_jump = language_is_c(unit->language) ? JUMP_IN_C : JUMP_ALWAYS;
    unit->outline.count = 0;
    *VECTOR_ADD(unit->outline) = (struct outline_entry){0};

    /* For each level, the entry that its DIEs lie in. */
    uint32_t parents[NESTING_MAX + 2], count = 1;
    parents[0] = 0;
    int depth = 0;
    const uint8_t *start = unit->bytes.at;
    struct cursor cursor = unit_cursor(unit, unit->first_die);
    while (cursor_left(&cursor)) {
        __builtin_prefetch(cursor.at + FETCHED_AHEAD);
        uint32_t offset = (uint32_t)(cursor.at - start);
        struct stride stride = strides[*cursor.at];
        if (__builtin_expect(stride.size, 1))
            cursor_bytes(&cursor, stride.size);
        else
            stride = pass_by_plan(&cursor, unit, first_jump);
        if (count == unit->outline.capacity) {
            unit->outline.count = count;
            VECTOR_RESERVE(unit->outline, 1);
        }
        uint32_t is_listed = stride.role - 1U < last_role, parent = parents[depth];
        unit->outline.items[count] = (struct outline_entry){offset, parent, count + 1, stride.role};
        parents[depth + 1] = parent + ((count - parent) & -is_listed);
        count += is_listed;
        unit->outline.items[parent].end = count;
        depth += stride.depth_change;
        if (__builtin_expect((unsigned)depth > NESTING_MAX, 0)) {
            if (depth > 0)
                cursor_fail(&cursor);
            else
                depth = 0;
        }
    }
    /* A damaged unit leaves lists open. */
    for (; depth >= 0; depth--)
        unit->outline.items[parents[depth]].end = count;
    unit->outline.count = count;
    unit->damaged |= cursor.failed;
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
    const struct outline_entry *entry = bsearch(
        &die->offset, unit->outline.items, unit->outline.count, sizeof *entry, compare_offsets);
    return entry && entry->parent &&
           die_read(unit, unit->outline.items[entry->parent].offset, parent);
}
