#include "daemon/indexer/dwarf/line_skim.h"

#include "daemon/indexer/dwarf/lines.h"

/* A byte's successors lie side by side in one word, and a state is known by the place of its own
 * in it. So a step is one shift, and waits for no load. */
enum {
    STATE_BITS = 6,
    STATE_MASK = (1 << STATE_BITS) - 1,
};

static enum skim_state after_opcode(const struct line_header *header, unsigned opcode)
{
    if (opcode >= header->opcode_base)
        return SKIM_OPCODE;
    switch (opcode) {
    case 0:
        return SKIM_LENGTH;
    case DW_LNS_advance_pc:
        return SKIM_ADVANCE_LOW;
    case DW_LNS_advance_line:
    case DW_LNS_set_file:
    case DW_LNS_set_column:
        return SKIM_OPERAND;
    case DW_LNS_copy:
    case DW_LNS_negate_stmt:
    case DW_LNS_const_add_pc:
        return SKIM_OPCODE;
    case DW_LNS_fixed_advance_pc:
        return SKIM_UNKNOWN;
    default:
        return header->operand_counts.data[opcode - 1] ? SKIM_UNKNOWN : SKIM_OPCODE;
    }
}

static enum skim_state after(const struct line_header *header, enum skim_state state, unsigned byte)
{
    bool has_more = byte & 0x80;
    switch (state) {
    case SKIM_OPCODE:
        return after_opcode(header, byte);
    case SKIM_OPERAND:
        return has_more ? SKIM_OPERAND : SKIM_OPCODE;
    case SKIM_ADVANCE_LOW:
        return has_more ? SKIM_ADVANCE_HIGH : SKIM_OPCODE;
    case SKIM_ADVANCE_HIGH:
        return has_more ? SKIM_UNKNOWN : SKIM_OPCODE;
    case SKIM_LENGTH:
        if (byte == 1)
            return SKIM_BARE_KIND;
        return byte == 2 ? SKIM_KIND : SKIM_UNKNOWN;
    case SKIM_KIND:
        return byte == DW_LNE_set_discriminator ? SKIM_BYTE : SKIM_UNKNOWN;
    default:
        return SKIM_OPCODE;
    }
}

static uint32_t advance_of_opcode(const struct line_header *header, unsigned opcode)
{
    if (opcode < header->opcode_base && opcode != DW_LNS_const_add_pc)
        return 0;
    unsigned special = opcode < header->opcode_base ? UINT8_MAX : opcode;
    return (special - header->opcode_base) / header->line_range;
}

void line_skim_init(struct line_skim *skim, const struct line_header *header)
{
    *skim = (struct line_skim){0};
    for (unsigned byte = 0; byte <= UINT8_MAX; byte++) {
        for (enum skim_state state = SKIM_OPCODE; state < SKIM_BARE_KIND; state++)
            skim->next[byte] |= (uint64_t)after(header, state, byte) * STATE_BITS
                                << state * STATE_BITS;
        uint32_t step = header->instruction_length;
        skim->advances[SKIM_OPCODE][byte] = advance_of_opcode(header, byte) * step;
        skim->advances[SKIM_ADVANCE_LOW][byte] = (byte & 0x7f) * step;
        skim->advances[SKIM_ADVANCE_HIGH][byte] = (byte << 7) * step;
    }
}

bool line_skim_sequence(const struct line_skim *skim, struct cursor *program, uint64_t *address)
{
    const uint8_t *at = program->at;
    uint64_t advance = 0;
    uint64_t place = SKIM_OPCODE;
    for (; at < program->end; at++) {
        if (place >= SKIM_BARE_KIND * STATE_BITS)
            break;
        advance += skim->advances[place / STATE_BITS][*at];
        place = skim->next[*at] >> place & STATE_MASK;
    }
    if (place != SKIM_BARE_KIND * STATE_BITS || at == program->end || *at != DW_LNE_end_sequence)
        return false;
    program->at = at + 1;
    *address += advance;
    return true;
}
