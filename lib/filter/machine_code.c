#include "lib/filter/machine_code.h"

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "proto/call_site.h"

enum {
    CALL_SIZE_MAX = 8,
    NEAR = 512, /* how far from an address a call is looked for */
    X86_CALL = 0xe8,
    X86_CALL_SIZE = 5,
    AARCH64_CALL = 0x25, /* the top six bits of bl */
};

/* Each loads the number of rt_sigreturn, and makes the system call. */
static const struct {
    uint16_t machine;
    size_t size;
    const char *bytes;
} signal_returns[] = {
    {EM_X86_64, 9, "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"},
    {EM_X86_64, 7, "\xb8\x0f\0\0\0\x0f\x05"},
    {EM_AARCH64, 8, "\x68\x11\x80\xd2\x01\0\0\xd4"},
};

bool machine_code_open(const struct found_module *module, struct machine_code *code)
{
    const struct index_info *info = &module->info;
    *code = (struct machine_code){-1, info};
    AUTO_CLOSE int fd = module->path ? file_open_regular(AT_FDCWD, module->path, 0) : -1;
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return true;
    struct file_stamp stamp = file_stamp_of(&status);
    if (!file_stamp_equal(&stamp, &module->local.file.stamp))
        return false;
    /* A file of debug info alone has the segment, but not its bytes. */
    if (info->code_sample && info->code_end > info->code_start) {
        code->fd = fd;
        fd = -1;
    }
    return true;
}

void machine_code_close(struct machine_code *code)
{
    if (code->fd >= 0)
        close(code->fd);
    code->fd = -1;
}

static bool is_inside(const struct machine_code *code, uint64_t address)
{
    return address >= code->info->code_start && address < code->info->code_end;
}

/* What lies outside the code reads as zeros. */
static bool read_code(const struct machine_code *code, uint64_t address, uint8_t *bytes,
                      size_t size)
{
    memset(bytes, 0, size);
    while (size && !is_inside(code, address)) {
        address++;
        bytes++;
        size--;
    }
    if (size > code->info->code_end - address)
        size = (size_t)(code->info->code_end - address);
    off_t offset = (off_t)(address - code->info->code_start + code->info->code_offset);
    return !size || pread(code->fd, bytes, size, offset) == (ssize_t)size;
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

enum code_finding machine_code_examine(const struct machine_code *code, uint64_t address)
{
    uint16_t machine = code->info->machine;
    uint8_t bytes[CALL_SIZE_MAX + 16];
    if (code->fd < 0 || (machine != EM_X86_64 && machine != EM_386 && machine != EM_AARCH64))
        return CODE_UNKNOWN;
    if (!is_inside(code, address - 1))
        return CODE_OUTSIDE;
    if (!read_code(code, address - CALL_SIZE_MAX, bytes, sizeof bytes))
        return CODE_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(signal_returns); i++)
        if (signal_returns[i].machine == machine &&
            memcmp(bytes + CALL_SIZE_MAX, signal_returns[i].bytes, signal_returns[i].size) == 0)
            return CODE_SIGNAL_RETURN;
    uint64_t before = little_endian(bytes, CALL_SIZE_MAX);
    if (call_site_ends_in_call(machine == EM_386 ? EM_X86_64 : machine, before))
        return CODE_AFTER_CALL;
    return takes_own_address(machine, before) ? CODE_OWN_ADDRESS : CODE_OTHER;
}

size_t machine_code_compare(const struct machine_code *code, uint64_t address, struct bytes bytes)
{
    uint8_t own[NEAR];
    size_t size = bytes.size < sizeof own ? bytes.size : sizeof own, differences = 0;
    if (!read_code(code, address, own, size))
        return 0;
    for (size_t i = 0; i < size; i++)
        differences += is_inside(code, address + i) && own[i] != bytes.data[i];
    return differences;
}

/* Where the instruction at `address` goes, if it is a direct call; otherwise 0. */
static uint64_t call_target(uint16_t machine, uint64_t address, const uint8_t *bytes)
{
    if (machine != EM_AARCH64) {
        int64_t distance = (int32_t)little_endian(bytes + 1, 4);
        return *bytes == X86_CALL ? address + X86_CALL_SIZE + (uint64_t)distance : 0;
    }
    uint32_t word = (uint32_t)little_endian(bytes, 4);
    int64_t distance = (int32_t)(word << 6) / 16;
    return address % 4 == 0 && word >> 26 == AARCH64_CALL ? address + (uint64_t)distance : 0;
}

uint64_t machine_code_find_call(const struct machine_code *code, uint64_t address, uint64_t first,
                                uint64_t target)
{
    uint8_t bytes[2 * NEAR + CALL_SIZE_MAX];
    uint64_t start = address - first > NEAR ? address - NEAR : first;
    if (!read_code(code, start, bytes, sizeof bytes))
        return 0;
    for (size_t i = 0; i < sizeof bytes - CALL_SIZE_MAX; i++)
        if (call_target(code->info->machine, start + i, bytes + i) == target)
            return start + i;
    return 0;
}
