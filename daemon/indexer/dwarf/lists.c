#include "daemon/indexer/dwarf/lists.h"

struct range_sink {
    const interval_vector *code;
    interval_vector *ranges;
    size_t owner;
    struct interval latest_code; /* the next range is nearly always in it too */
};

static inline void add_range(struct range_sink *sink, uint64_t start, uint64_t end)
{
    if (start >= end)
        return;
    if (start < sink->latest_code.start || start >= sink->latest_code.end) {
        bool is_below = !sink->code->count || start < sink->code->items[0].start;
        const struct interval *found = is_below ? NULL : intervals_find(sink->code, start);
        if (!found)
            return;
        sink->latest_code = *found;
    }
    intervals_add(sink->ranges, start, end, sink->owner);
}

static uint64_t highest_address(const struct unit *unit)
{
    unsigned size = unit->format.address_size;
    return size < 8 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX;
}

/* The base of discarded code is 0 or close to the top, and offsets from it can reach live code. */
static bool is_live_base(const struct range_sink *sink, uint64_t base)
{
    return intervals_find(sink->code, base);
}

static bool add_old_list(const struct unit *unit, uint64_t offset, struct range_sink *sink)
{
    const struct unit *skeleton = unit->skeleton;
    struct cursor list = debug_file_cursor(skeleton->file, DEBUG_RANGES,
                                           offset + (skeleton != unit ? skeleton->ranges_base : 0));
    uint64_t base = unit->base_address;
    for (bool is_live = true;;) {
        uint64_t start = cursor_number(&list, unit->format.address_size);
        uint64_t end = cursor_number(&list, unit->format.address_size);
        if (list.failed || (!start && !end))
            return !list.failed;
        if (start == highest_address(unit)) {
            base = end;
            is_live = !base || is_live_base(sink, base);
        } else if (is_live) {
            add_range(sink, base + start, base + end);
        }
    }
}

static struct cursor open_list(const struct unit *unit, enum debug_section section, uint64_t base,
                               struct value value)
{
    uint64_t offset = value.number;
    if (value.kind == VALUE_LIST_INDEX)
        offset = unit_table_item(unit->file, section, base, value.number, unit->format.offset_size,
                                 &offset)
                     ? base + offset
                     : UINT64_MAX;
    return debug_file_cursor(unit->file, section, offset);
}

/* A unit's share of .debug_addr, and what follows it. */
struct address_table {
    struct cursor items;
    unsigned size;
};

__attribute__((always_inline)) static inline uint64_t
read_address(struct address_table table, struct cursor *list, bool is_index)
{
    if (!is_index)
        return cursor_number(list, table.size);
    uint64_t index = cursor_mixed_uleb(list);
    cursor_bytes(&table.items, index > UINT32_MAX ? UINT64_MAX : index * table.size);
    uint64_t address = cursor_number(&table.items, table.size);
    if (table.items.failed)
        cursor_fail(list);
    return address;
}

static bool add_list(const struct unit *unit, struct value value, struct range_sink *sink)
{
    struct cursor list = open_list(unit, DEBUG_RNGLISTS, unit->ranges_base, value);
    uint64_t base = unit->base_address;
    const struct address_table addresses = {
        debug_file_cursor(unit->skeleton->file, DEBUG_ADDR, unit->skeleton->address_base),
        unit->format.address_size};
    bool is_live = true;
    for (unsigned kind; (kind = cursor_u8(&list)) != DW_RLE_end_of_list;) {
        uint64_t start = 0, end = 0;
        switch (kind) {
        case DW_RLE_base_address:
        case DW_RLE_base_addressx:
            base = read_address(addresses, &list, kind == DW_RLE_base_addressx);
            is_live = is_live_base(sink, base);
            break;
        case DW_RLE_offset_pair:
            start = base + cursor_mixed_uleb(&list);
            end = base + cursor_mixed_uleb(&list);
            end = is_live ? end : start;
            break;
        case DW_RLE_start_end:
        case DW_RLE_startx_endx:
            start = read_address(addresses, &list, kind == DW_RLE_startx_endx);
            end = read_address(addresses, &list, kind == DW_RLE_startx_endx);
            break;
        case DW_RLE_start_length:
        case DW_RLE_startx_length:
            start = read_address(addresses, &list, kind == DW_RLE_startx_length);
            end = start + cursor_mixed_uleb(&list);
            break;
        default:
            return false;
        }
        if (!list.failed)
            add_range(sink, start, end);
    }
    return !list.failed;
}

void lists_add_ranges(const struct die *die, const interval_vector *code, size_t owner,
                      interval_vector *ranges)
{
    struct range_sink sink = {.code = code, .ranges = ranges, .owner = owner};
    struct unit *unit = die->unit;
    struct value list = die_value(die, SLOT_RANGES), high = die_value(die, SLOT_HIGH_PC);
    uint64_t start, end;
    if (list.kind)
        unit->damaged |= unit->format.version >= 5 ? !add_list(unit, list, &sink)
                                                   : !add_old_list(unit, list.number, &sink);
    else if (!unit_address(unit, die_value(die, SLOT_LOW_PC), &start))
        return;
    else if (high.kind == VALUE_CONSTANT)
        add_range(&sink, start, start + high.number);
    else if (unit_address(unit, high, &end))
        add_range(&sink, start, end);
}

struct location_list lists_open_locations(const struct die *die)
{
    const struct unit *unit = die->unit;
    struct value value = die_value(die, SLOT_LOCATION);
    struct location_list list = {.unit = unit};
    if (value.kind == VALUE_BLOCK)
        list.single = value;
    else if (value.kind)
        list.cursor = open_list(unit, unit->format.version >= 5 ? DEBUG_LOCLISTS : DEBUG_LOC,
                                unit->locations_base, value);
    return list;
}

/* Passes over an entry's addresses. Returns 1 if an expression follows, 0 if not, -1 at the end. */
static int skip_location_range(const struct unit *unit, struct cursor *list)
{
    unsigned size = unit->format.address_size;
    if (unit->format.version < 5 && unit->skeleton == unit) {
        uint64_t start = cursor_number(list, size), end = cursor_number(list, size);
        return start || end ? start != highest_address(unit) : -1;
    }
    /* The operands of each kind: an address, a ULEB, or 4 bytes in GNU's split DWARF. */
    static const char *const operands[] = {
        [DW_LLE_base_addressx] = "u", [DW_LLE_startx_endx] = "uu",    [DW_LLE_startx_length] = "uu",
        [DW_LLE_offset_pair] = "uu",  [DW_LLE_default_location] = "", [DW_LLE_base_address] = "a",
        [DW_LLE_start_end] = "aa",    [DW_LLE_start_length] = "au",
    };
    unsigned kind = cursor_u8(list);
    if (kind == DW_LLE_end_of_list || kind > DW_LLE_start_length)
        return -1;
    bool has_fixed_length = unit->format.version < 5 && kind == DW_LLE_startx_length;
    for (const char *operand = has_fixed_length ? "u4" : operands[kind]; *operand; operand++) {
        if (*operand == 'u')
            cursor_uleb(list);
        else
            cursor_bytes(list, *operand == 'a' ? size : 4);
    }
    return kind != DW_LLE_base_address && kind != DW_LLE_base_addressx;
}

bool lists_next_location(struct location_list *list, struct cursor *expression)
{
    if (list->single.kind) {
        *expression = cursor_over((struct bytes){list->single.data, (size_t)list->single.number});
        expression->big_endian = list->unit->bytes.big_endian;
        list->single.kind = VALUE_NONE;
        return true;
    }
    struct cursor *cursor = &list->cursor;
    int found;
    do
        found = skip_location_range(list->unit, cursor);
    while (!found);
    if (found < 0)
        return false;
    *expression = cursor_split(cursor, list->unit->format.version >= 5 ? cursor_uleb(cursor)
                                                                       : cursor_u16(cursor));
    return !cursor->failed;
}
