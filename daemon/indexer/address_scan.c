#include "daemon/indexer/address_scan.h"

typedef uint8_t lanes __attribute__((vector_size(16)));

enum {
    BLOCK_SIZE = 4 * sizeof(lanes),
    PREFILTER_SHIFT = 16, /* the byte of an address that is compared first */
};

static unsigned address_size(const struct module *module)
{
    return module->info.is_64_bit ? 8 : 4;
}

static bool is_wanted(const struct module *module, uint64_t address, const interval_vector *starts)
{
    return intervals_touch(starts, address, address + module->input.variable_offset_max + 1);
}

void address_scan_table(struct module *module, const interval_vector *starts,
                        interval_vector *users)
{
    const interval_vector *bases = &module_claims(module)->address_bases;
    const struct section *section = &module->dwarf.sections[DEBUG_ADDR];
    for (size_t first = 0, end = 0; first < bases->count; first = end) {
        uint64_t base = bases->items[first].start;
        while (end < bases->count && bases->items[end].start == base)
            end++;
        struct cursor share = debug_file_cursor(&module->dwarf, DEBUG_ADDR, base);
        if (end < bases->count && bases->items[end].start < section->bytes.size)
            share = cursor_split(&share, bases->items[end].start - base);
        bool found = false;
        while (cursor_left(&share) && !found)
            found = is_wanted(module, cursor_number(&share, address_size(module)), starts);
        for (size_t i = first; found && i < end; i++)
            *VECTOR_ADD(*users) = bases->items[i];
    }
}

static bool scan_slowly(const struct module *module, struct cursor rest, size_t size,
                        const interval_vector *starts)
{
    for (const uint8_t *end = rest.at + size; rest.at < end;) {
        if (cursor_u8(&rest) != DW_OP_addr)
            continue;
        struct cursor operand = rest;
        if (is_wanted(module, cursor_number(&operand, address_size(module)), starts))
            return true;
    }
    return false;
}

/* Whether a block has a DW_OP_addr with a byte from `low` to `low + span` at `distance` after it.
 */
static inline bool block_may_match(const uint8_t *block, size_t distance, uint8_t low, uint8_t span)
{
    lanes any = {0};
    for (size_t i = 0; i < BLOCK_SIZE; i += sizeof(lanes)) {
        lanes operations, operands;
        memcpy(&operations, block + i, sizeof operations);
        memcpy(&operands, block + i + distance, sizeof operands);
        any |= (lanes)((operations == DW_OP_addr) & (operands - low <= span));
    }
    uint64_t words[2];
    memcpy(words, &any, sizeof words);
    return words[0] | words[1];
}

bool address_scan_unit(const struct module *module, struct interval extent,
                       const interval_vector *starts)
{
    uint64_t lowest = starts->items[0].start, offset_max = module->input.variable_offset_max;
    uint64_t low = (lowest > offset_max ? lowest - offset_max : 0) >> PREFILTER_SHIFT;
    uint64_t span = (starts->items[starts->count - 1].end >> PREFILTER_SHIFT) - low;
    size_t byte = PREFILTER_SHIFT / 8;
    size_t distance = 1 + (module->dwarf.big_endian ? address_size(module) - 1 - byte : byte);

    struct cursor section = debug_file_cursor(&module->dwarf, DEBUG_INFO, extent.start);
    struct cursor rest = cursor_split(&section, extent.end - extent.start);
    for (; cursor_left(&rest) >= BLOCK_SIZE + distance; rest.at += BLOCK_SIZE)
        if (block_may_match(rest.at, distance, (uint8_t)low,
                            span < UINT8_MAX ? (uint8_t)span : UINT8_MAX) &&
            scan_slowly(module, rest, BLOCK_SIZE, starts))
            return true;
    if (scan_slowly(module, rest, cursor_left(&rest), starts))
        return true;
    section_unmap(&module->dwarf.sections[DEBUG_INFO], extent.start, extent.end);
    return false;
}
