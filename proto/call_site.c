#include "proto/call_site.h"

#include <elf.h>
#include <link.h>
#include <stddef.h>

struct rule {
    uint16_t machine;
    uint8_t step_back;
    uint8_t cleared_bits;
};

/* SPARC and MIPS return past a delay slot. On 32-bit ARM bit 0 marks Thumb code. */
static const struct rule rules[] = {
    {EM_X86_64, 1, 0}, {EM_386, 1, 0},         {EM_S390, 1, 0},    {EM_RISCV, 2, 0}, {EM_ARM, 3, 1},
    {EM_SPARC, 8, 0},  {EM_SPARC32PLUS, 8, 0}, {EM_SPARCV9, 8, 0}, {EM_MIPS, 8, 0},
};
static const struct rule other_machines = {EM_NONE, 4, 0};

uint64_t call_site(uint16_t machine, enum frame_kind kind, uint64_t pc)
{
    const struct rule *rule = &other_machines;
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (rules[i].machine == machine)
            rule = &rules[i];
    if (kind != FRAME_RETURN || pc < rule->step_back)
        return pc;
    return (pc - rule->step_back) & ~(uint64_t)rule->cleared_bits;
}

/* An indirect call is 0xff, then a byte that has 2 in its middle bits and gives the length. */
static bool ends_in_x86_call(uint64_t code)
{
    for (unsigned length = 2; length <= 7; length++) {
        unsigned call = (unsigned)(code >> 8 * (8 - length));
        unsigned mode = call >> 14 & 3, has_index = mode != 3 && (call >> 8 & 7) == 4;
        bool is_absolute = mode == 0 && (call >> (8 + 8 * has_index) & 7) == 5;
        unsigned offset_size = mode == 2 || is_absolute ? 4 : mode == 1;
        if ((call & 0x38ff) == 0x10ff && length == 2 + has_index + offset_size)
            return true;
    }
    return (code >> 24 & 0xff) == 0xe8;
}

uint64_t call_site_unsigned(uint16_t machine, uint64_t address)
{
    return machine == EM_AARCH64 ? address & ((UINT64_C(1) << 48) - 1) : address;
}

bool call_site_ends_in_call(uint16_t machine, uint64_t code)
{
    uint32_t last = (uint32_t)(code >> 32);
    if (machine == EM_AARCH64) /* bl, or blr with or without authentication */
        return (last & 0xfc000000) == 0x94000000 || (last & 0xfefff000) == 0xd63f0000;
    return machine != EM_X86_64 || ends_in_x86_call(code);
}

bool call_site_is_signal_return(uint16_t machine, uint64_t code)
{
    if (machine == EM_AARCH64) /* mov x8, #139; svc #0 */
        return code == UINT64_C(0xd4000001d2801168);
    /* mov $15, %rax, or %eax; syscall */
    return machine == EM_X86_64 &&
           (code == UINT64_C(0x0f0000000fc0c748) || code << 8 == UINT64_C(0x050f0000000fb800));
}

uint16_t native_machine(void)
{
    /* The linker puts this symbol on the ELF header of the module being linked. */
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    return __ehdr_start.e_machine;
}
