#include "lib/filter/machine_code.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "proto/call_site.h"

enum {
    X86_CALL = 0xe8,
    X86_CALL_SIZE = 5,
    AARCH64_SIZE = 4,
};

bool machine_code_read(struct found_module *module, uint64_t address, uint8_t *bytes, size_t size)
{
    const struct index_info *info = &module->info;
    memset(bytes, 0, size);
    while (size && !machine_code_has(module, address)) {
        address++;
        bytes++;
        size--;
    }
    if (size > info->code_end - address)
        size = (size_t)(info->code_end - address);
    off_t offset = (off_t)(address - info->code_start + info->code_offset);
    /* A file of debug info alone has the segment, but not its bytes. */
    bool has_code = module->path && info->code_sample && info->code_end > info->code_start;
    int fd = has_code ? finder_open_file(module) : -1;
    return fd >= 0 && (!size || pread(fd, bytes, size, offset) == (ssize_t)size);
}

static uint64_t little_endian(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

/* x86-64's "lea 0(%rip), REGISTER". */
static bool takes_own_address(uint16_t machine, uint64_t before)
{
    return machine == EM_X86_64 && (before >> 8 & ~UINT64_C(0x380004)) == 0x058d48;
}

static enum code_finding examine(struct found_module *module, uint64_t address)
{
    uint16_t machine = module->info.machine;
    uint8_t bytes[2 * INSTRUCTION_SIZE_MAX];
    if ((machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64) ||
        !machine_code_read(module, address - INSTRUCTION_SIZE_MAX, bytes, sizeof bytes))
        return CODE_UNKNOWN;
    if (!machine_code_has(module, address - 1))
        return CODE_OUTSIDE;
    if (call_site_is_signal_return(machine,
                                   little_endian(bytes + INSTRUCTION_SIZE_MAX, sizeof address)))
        return CODE_SIGNAL_RETURN;
    uint64_t before = little_endian(bytes, INSTRUCTION_SIZE_MAX);
    if (call_site_ends_in_call(machine == EM_386 ? EM_X86_64 : machine, before))
        return CODE_AFTER_CALL;
    return takes_own_address(machine, before) ? CODE_OWN_ADDRESS : CODE_OTHER;
}

enum code_finding machine_code_examine(struct found_module *module, uint64_t address)
{
    if (!module->examined)
        return examine(module, address);
    struct examined *known = &module->examined[address % EXAMINED_COUNT];
    if (known->address != address || known->finding == CODE_UNKNOWN)
        *known = (struct examined){address, (int)examine(module, address)};
    return (enum code_finding)known->finding;
}

static struct branch x86_branch(uint64_t address, const uint8_t *bytes)
{
    bool is_near_condition = bytes[0] == 0x0f && bytes[1] >> 4 == 8;
    if (bytes[0] == X86_CALL || bytes[0] == 0xe9 || is_near_condition) {
        int64_t distance = (int32_t)little_endian(bytes + 1 + is_near_condition, 4);
        return (struct branch){.target = address + X86_CALL_SIZE + is_near_condition +
                                         (uint64_t)distance};
    }
    if (bytes[0] == 0xeb || bytes[0] >> 4 == 7) /* the short jumps */
        return (struct branch){.target = address + 2 + (uint64_t)(int64_t)(int8_t)bytes[1]};
    unsigned operation = bytes[1] >> 3 & 7;
    return (struct branch){.is_indirect = bytes[0] == 0xff && (operation == 2 || operation == 4)};
}

static struct branch aarch64_branch(uint64_t address, const uint8_t *bytes)
{
    uint32_t word = address % AARCH64_SIZE ? 0 : (uint32_t)little_endian(bytes, AARCH64_SIZE);
    if ((word & 0x7c000000) == 0x14000000) /* b and bl */
        return (struct branch){.target = address + (uint64_t)(int64_t)((int32_t)(word << 6) / 16)};
    return (struct branch){.is_indirect = (word & 0xfedf0000) == 0xd61f0000}; /* br and blr */
}

struct branch machine_code_branch(const struct found_module *module, uint64_t address,
                                  const uint8_t bytes[INSTRUCTION_SIZE_MAX])
{
    return (module->info.machine == EM_AARCH64 ? aarch64_branch : x86_branch)(address, bytes);
}

uint64_t machine_code_called(struct found_module *module, uint64_t return_address)
{
    bool is_x86 = module->info.machine != EM_AARCH64;
    uint64_t call = return_address - (is_x86 ? X86_CALL_SIZE : AARCH64_SIZE);
    uint8_t bytes[INSTRUCTION_SIZE_MAX];
    if (!machine_code_read(module, call, bytes, sizeof bytes) || (is_x86 && *bytes != X86_CALL))
        return 0;
    return machine_code_branch(module, call, bytes).target;
}
