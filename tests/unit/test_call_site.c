#include <elf.h>

#include "proto/call_site.h"
#include "tests/unit/unit.h"

static const struct {
    uint16_t machine;
    uint64_t return_address, call;
} samples[] = {
    {EM_X86_64, 0x1005, 0x1004},    {EM_386, 0x1005, 0x1004},     {EM_S390, 0x1006, 0x1005},
    {EM_RISCV, 0x1002, 0x1000},     {EM_ARM, 0x1004, 0x1000},     {EM_ARM, 0x1003, 0x1000},
    {EM_SPARC, 0x1008, 0x1000},     {EM_SPARCV9, 0x1008, 0x1000}, {EM_MIPS, 0x1008, 0x1000},
    {EM_AARCH64, 0x1004, 0x1000},   {EM_PPC, 0x1004, 0x1000},     {EM_PPC64, 0x1004, 0x1000},
    {EM_LOONGARCH, 0x1004, 0x1000},
};

START_TEST(only_return_addresses_move)
{
    for (size_t i = 0; i < sizeof samples / sizeof *samples; i++) {
        uint64_t pc = samples[i].return_address;
        ck_assert_uint_eq(call_site(samples[i].machine, FRAME_RETURN, pc), samples[i].call);
        ck_assert_uint_eq(call_site(samples[i].machine, FRAME_EXACT, pc), pc);
        ck_assert_uint_eq(call_site(samples[i].machine, FRAME_ADJUSTED, pc), pc);
    }
}
END_TEST

START_TEST(a_null_return_address_does_not_wrap)
{
    ck_assert_uint_eq(call_site(EM_X86_64, FRAME_RETURN, 0), 0);
    ck_assert_uint_eq(call_site(EM_MIPS, FRAME_RETURN, 4), 4);
}
END_TEST

UNIT_SUITE("call site", only_return_addresses_move, a_null_return_address_does_not_wrap)
