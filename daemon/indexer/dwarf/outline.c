/* The one pass over all DIEs of a unit, and the indexer's hottest loop. It reads no values. */
#include "daemon/indexer/dwarf/unit.h"

enum {
    NESTING_MAX = 4096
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

void unit_make_outline(struct unit *unit)
{
    if (unit->has_outline)
        return;
    unit->has_outline = true;
    const struct abbreviations table = *unit->abbreviations;
    const struct format format = unit->format;
    const unsigned last_role = unit->cache->with_locals ? ROLE_VARIABLE : ROLE_STORED_VARIABLE;
    const unsigned first_jump = language_is_c(unit->language) ? JUMP_IN_C : JUMP_ALWAYS;
    __typeof__(unit->outline) outline = unit->outline;
    outline.count = 0;

    /* For each level, the entry that its DIEs lie in. */
    uint32_t parents[NESTING_MAX], parent = OUTLINE_NONE;
    size_t depth = 0;
    struct cursor cursor = unit_cursor(unit, unit->first_die);
    while (cursor_left(&cursor)) {
        uint32_t offset = (uint32_t)(cursor.at - unit->bytes.at);
        uint64_t code = cursor_uleb(&cursor);
        if (!code) {
            parent = depth ? parents[--depth] : parent;
            continue;
        }
        const struct abbreviation *abbreviation = abbreviations_find(&table, code);
        if (!abbreviation || depth == NESTING_MAX) {
            cursor_fail(&cursor);
            break;
        }
        skip_values(&cursor, &table, &abbreviation->skip, format);
        if (abbreviation->jump >= first_jump) {
            jump_to_sibling(&cursor, unit);
            continue;
        }

        /* Written either way and kept by counting: these branches would be hard to predict. */
        bool is_listed = abbreviation->role - 1U < last_role;
        uint32_t number = (uint32_t)outline.count;
        VECTOR_RESERVE(outline, 1);
        outline.items[number] =
            (struct outline_entry){offset, parent, number + 1, abbreviation->role};
        outline.count += is_listed;
        parents[depth] = parent;
        depth += abbreviation->has_children;
        parent = (is_listed & (unsigned)abbreviation->has_children) ? number : parent;
    }
    for (size_t i = outline.count; i--;) {
        const struct outline_entry *entry = &outline.items[i];
        if (entry->parent != OUTLINE_NONE && outline.items[entry->parent].end < entry->end)
            outline.items[entry->parent].end = entry->end;
    }
    unit->outline = outline;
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
    if (!unit->outline.count)
        return false;
    const struct outline_entry *entry = bsearch(
        &die->offset, unit->outline.items, unit->outline.count, sizeof *entry, compare_offsets);
    return entry && entry->parent != OUTLINE_NONE &&
           die_read(unit, unit->outline.items[entry->parent].offset, parent);
}
