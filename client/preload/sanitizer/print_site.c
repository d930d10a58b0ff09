#include "client/preload/sanitizer/print_site.h"

#include "proto/wire.h"

enum {
    CALL_SIZE = 5,
    MOVE_SIZE = 3,
    RELATIVE_SIZE = 7, /* of a 64-bit load, store or lea that is relative to the next instruction */
    WRITE_PROLOGUE_MAX = 40,
    ADDRESS_SIZE_PREFIX = 0x67,
    NOP = 0x90,
};

/* The address that the last four bytes before `end` refer to. */
static uintptr_t target_before(const uint8_t *end)
{
    struct cursor distance = cursor_over((struct bytes){end - 4, 4});
    return (uintptr_t)end + (uintptr_t)(intptr_t)(int32_t)cursor_u32(&distance);
}

/* Steps back over "mov REGISTER, %rdi" and a call, which ends at `*at`. A call is direct, is
 * through the GOT, or has the prefix that a linker leaves when it makes such a call direct. Gives
 * the call's start, and its target or 0 if it is indirect. */
static const uint8_t *step_back(struct bytes code, const uint8_t **at, uintptr_t *target)
{
    if ((size_t)(*at - code.data) < MOVE_SIZE + CALL_SIZE + 1)
        return NULL;
    const uint8_t *call = *at - CALL_SIZE;
    bool is_direct = call[0] == 0xe8, is_indirect = call[-1] == 0xff && call[0] == 0x15;
    *target = is_direct ? target_before(*at) : 0;
    call -= is_indirect || call[-1] == ADDRESS_SIZE_PREFIX;
    *at = call - MOVE_SIZE;
    bool sets_argument = (call[-3] & 0xfb) == 0x48 && call[-2] == 0x89 && (call[-1] & 0xc7) == 0xc7;
    return (is_direct || is_indirect) && sets_argument ? call : NULL;
}

static bool is_inside(struct bytes code, uintptr_t address, size_t size)
{
    return code.size >= size && address - (uintptr_t)code.data <= code.size - size;
}

/* RawWrite calls a method of that variable, so it has "lea VARIABLE(%rip), %rdi". */
static uintptr_t find_report_file(struct bytes code, uintptr_t write)
{
    if (!is_inside(code, write, WRITE_PROLOGUE_MAX + RELATIVE_SIZE))
        return 0;
    const uint8_t *start = (const uint8_t *)write;
    for (const uint8_t *at = start; at < start + WRITE_PROLOGUE_MAX; at++)
        if (at[0] == 0x48 && at[1] == 0x8d && at[2] == 0x3d)
            return target_before(at + RELATIVE_SIZE);
    return 0;
}

static bool read_site(struct bytes code, const uint8_t *load, struct print_site *site)
{
    const uint8_t *at = load;
    uintptr_t on_print;
    if (!step_back(code, &at, &on_print))
        return false;
    const uint8_t *end = at, *first = NULL;
    if (step_back(code, &at, &site->remove_colours))
        first = step_back(code, &at, &site->write);
    if (!first || !is_inside(code, site->remove_colours, 1))
        return false;
    site->first_call = (uintptr_t)first;
    site->size = (size_t)(end - first);
    site->callback = target_before(load + RELATIVE_SIZE);
    site->report_file = find_report_file(code, site->write);
    return site->report_file;
}

/* The search is for the last line: "mov VARIABLE(%rip), %rax; test %rax, %rax". In a stripped
 * program it has megabytes to read, so it passes over words that lack the instruction's third byte.
 */
bool print_site_find(struct bytes code, struct cursor *part, struct print_site *site)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (const uint8_t *at = part->at; part->end - at >= RELATIVE_SIZE + MOVE_SIZE; at++) {
        uint64_t word;
        __builtin_memcpy(&word, at + 2, sizeof word);
        word ^= 0x05 * ones;
        if (!((word - ones) & ~word & ones << 7)) {
            at += sizeof word - 1;
        } else if (at[2] == 0x05 && at[1] == 0x8b && at[0] == 0x48 && at[7] == 0x48 &&
                   at[8] == 0x85 && at[9] == 0xc0 && read_site(code, at, site)) {
            part->at = at + 1;
            return true;
        }
    }
    return false;
}

/* "movabs $FUNCTION, %rax; call *%rax". The calls that it replaces overwrite %rax too. */
void print_site_make_patch(const struct print_site *site, uintptr_t function,
                           uint8_t patch[PRINT_SITE_PATCH_MAX])
{
    struct wire_writer writer = {patch, PRINT_SITE_PATCH_MAX, 0};
    wire_put_bytes(&writer, "\x48\xb8", 2);
    wire_put_integer(&writer, function, 8);
    wire_put_bytes(&writer, "\xff\xd0", 2);
    while (writer.size < site->size)
        wire_put_integer(&writer, NOP, 1);
}

bool print_site_is_patched(const uint8_t *first_call)
{
    return first_call[0] == 0x48 && first_call[1] == 0xb8;
}

uintptr_t print_site_find_stored_variable(struct bytes function)
{
    uintptr_t variable = 0;
    for (size_t i = 0; i + RELATIVE_SIZE <= function.size; i++) {
        const uint8_t *at = function.data + i;
        if (at[1] != 0x89 || (at[0] & 0xfb) != 0x48 || (at[2] & 0xc7) != 0x05)
            continue;
        if (variable)
            return 0;
        variable = target_before(at + RELATIVE_SIZE);
    }
    return variable;
}
