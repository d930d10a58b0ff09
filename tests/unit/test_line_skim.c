#include <stdlib.h>

#include "daemon/indexer/dwarf/line_skim.h"
#include "daemon/indexer/dwarf/lines.h"
#include "tests/unit/unit.h"

/* As in DWARF 5, with the line range that gcc and LLVM use, and instructions of four bytes. */
static const uint8_t operand_counts[] = {0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
static const struct line_header header = {
    .instruction_length = 4,
    .line_range = 14,
    .opcode_base = 13,
    .operand_counts = {operand_counts, sizeof operand_counts},
};

/* Writes one opcode, and adds the instructions that it passes. Small operands look like opcodes. */
static uint8_t *put_opcode(uint8_t *at, unsigned *seed, uint64_t *instructions)
{
    unsigned number = (unsigned)rand_r(seed) % (rand_r(seed) % 2 ? 3 : 0x4000);
    switch (rand_r(seed) % 6) {
    case 0:
        *at++ = DW_LNS_advance_pc;
        *instructions += number;
        return varint_put(at, number);
    case 1:
        *at++ = (uint8_t)(DW_LNS_advance_line + rand_r(seed) % 3);
        return varint_put(at, (uint64_t)number * number);
    case 2:
        *at++ = DW_LNS_const_add_pc;
        *instructions += (255 - 13) / 14;
        return at;
    case 3:
        return mempcpy(at, (uint8_t[]){0, 2, DW_LNE_set_discriminator, number & 0x7f}, 4);
    case 4:
        *at++ = (uint8_t[]){DW_LNS_copy, DW_LNS_negate_stmt, DW_LNS_set_prologue_end}[number % 3];
        return at;
    default:
        *at++ = (uint8_t)(13 + number % 243);
        *instructions += number % 243 / 14;
        return at;
    }
}

START_TEST(a_sequence_ends_where_its_opcodes_lead)
{
    struct line_skim skim;
    line_skim_init(&skim, &header);
    for (unsigned seed = 1, round = 0; round < 2000; round++) {
        uint8_t program[256] = {0}, *end = program;
        uint64_t instructions = 0, address = 0x1000;
        for (unsigned i = 0; i < round % 40; i++)
            end = put_opcode(end, &seed, &instructions);
        end = mempcpy(end, (uint8_t[]){0, 1, DW_LNE_end_sequence}, 3);
        struct cursor cut = {.at = program, .end = end - 1};
        ck_assert(!line_skim_sequence(&skim, &cut, &address));
        struct cursor whole = cursor_over((struct bytes){program, sizeof program});
        ck_assert(line_skim_sequence(&skim, &whole, &address));
        ck_assert_ptr_eq(whole.at, end);
        ck_assert_uint_eq(address, 0x1000 + 4 * instructions);
    }
}
END_TEST

START_TEST(a_rare_opcode_is_left_to_the_decoder)
{
    static const uint8_t programs[][8] = {
        {0, 2, DW_LNE_set_address, 5, 0, 1, DW_LNE_end_sequence},
        {0, 3, DW_LNE_set_address, 5, 5, 0, 1, DW_LNE_end_sequence},
        {DW_LNS_fixed_advance_pc, 1, 1, 0, 1, DW_LNE_end_sequence},
        {DW_LNS_advance_pc, 0x80, 0x80, 1, 0, 1, DW_LNE_end_sequence},
        {0, 1, DW_LNE_lo_user, 0, 1, DW_LNE_end_sequence},
    };
    struct line_skim skim;
    line_skim_init(&skim, &header);
    for (size_t i = 0; i < sizeof programs / sizeof *programs; i++) {
        struct cursor program = cursor_over((struct bytes){programs[i], sizeof programs[i]});
        uint64_t address = 7;
        ck_assert(!line_skim_sequence(&skim, &program, &address));
        ck_assert(program.at == programs[i] && address == 7);
    }
}
END_TEST

UNIT_SUITE("line skim", a_sequence_ends_where_its_opcodes_lead,
           a_rare_opcode_is_left_to_the_decoder)
