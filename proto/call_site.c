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

uint16_t native_machine(void)
{
    /* The linker puts this symbol on the ELF header of the module being linked. */
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));
    return __ehdr_start.e_machine;
}
