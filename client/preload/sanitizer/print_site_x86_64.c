#include "client/preload/sanitizer/print_site_decoder.h"

enum {
    CALL_SIZE = 5,
    MOVE_SIZE = 3,
    RELATIVE_SIZE = 7, /* of a 64-bit load, store or lea that is relative to the next instruction */
    ADDRESS_SIZE_PREFIX = 0x67,
    NOP = 0x90,
};

/* The address that the last four bytes before `end` refer to. */
static uintptr_t target_before(const uint8_t *end)
{
    struct cursor distance = cursor_over((struct bytes){end - 4, 4});
    return (uintptr_t)end + (uintptr_t)(intptr_t)(int32_t)cursor_u32(&distance);
}

/* "mov VARIABLE(%rip), %rax; test %rax, %rax". In a stripped program the search has megabytes to
 * read, so it passes over whole words that lack the first instruction's third byte. */
static const uint8_t *find_tested_load(struct cursor part, uintptr_t *variable)
{
    const uint64_t ones = UINT64_MAX / 255;
    for (const uint8_t *at = part.at; part.end - at >= RELATIVE_SIZE + MOVE_SIZE; at++) {
        uint64_t word;
        __builtin_memcpy(&word, at + 2, sizeof word);
        word ^= 0x05 * ones;
        if (!((word - ones) & ~word & ones << 7)) {
            at += sizeof word - 1;
        } else if (at[2] == 0x05 && at[1] == 0x8b && at[0] == 0x48 && at[7] == 0x48 &&
                   at[8] == 0x85 && at[9] == 0xc0) {
            *variable = target_before(at + RELATIVE_SIZE);
            return at;
        }
    }
    return NULL;
}

/* "mov REGISTER, %rdi; call". A call is direct, is through the GOT, or has the prefix that a linker
 * leaves when it makes such a call direct. */
static bool read_last_call(struct bytes before, struct decoded_call *decoded)
{
    if (before.size < MOVE_SIZE + CALL_SIZE + 1)
        return false;
    const uint8_t *end = before.data + before.size, *call = end - CALL_SIZE;
    bool is_direct = call[0] == 0xe8, is_indirect = call[-1] == 0xff && call[0] == 0x15;
    call -= is_indirect || call[-1] == ADDRESS_SIZE_PREFIX;
    const uint8_t *move = call - MOVE_SIZE;
    *decoded = (struct decoded_call){move, call, is_direct ? target_before(end) : 0};
    bool sets_argument = (move[0] & 0xfb) == 0x48 && move[1] == 0x89 && (move[2] & 0xc7) == 0xc7;
    return (is_direct || is_indirect) && sets_argument;
}

/* "lea VARIABLE(%rip), %rdi" */
static uintptr_t find_passed_variable(struct bytes code)
{
    for (const uint8_t *at = code.data; code.data + code.size - at >= RELATIVE_SIZE; at++)
        if (at[0] == 0x48 && at[1] == 0x8d && at[2] == 0x3d)
            return target_before(at + RELATIVE_SIZE);
    return 0;
}

/* "mov REGISTER, VARIABLE(%rip)" */
static size_t count_stores(struct bytes code, uintptr_t *variable)
{
    size_t count = 0;
    for (const uint8_t *at = code.data; code.data + code.size - at >= RELATIVE_SIZE; at++) {
        if (at[1] == 0x89 && (at[0] & 0xfb) == 0x48 && (at[2] & 0xc7) == 0x05) {
            *variable = target_before(at + RELATIVE_SIZE);
            count++;
        }
    }
    return count;
}

/* "movabs $FUNCTION, %rax; call *%rax; mov %rax, %rdi". Any call may overwrite %rax. */
static void put_call(struct wire_writer *writer, uintptr_t function, size_t size)
{
    wire_put_bytes(writer, "\x48\xb8", 2);
    wire_put_integer(writer, function, 8);
    wire_put_bytes(writer, "\xff\xd0\x48\x89\xc7", 5);
    while (writer->size < size)
        wire_put_integer(writer, NOP, 1);
}

static bool is_our_call(const uint8_t *code)
{
    return code[0] == 0x48 && code[1] == 0xb8;
}

const struct decoder decoder_x86_64 = {
    find_tested_load, read_last_call, find_passed_variable, count_stores, put_call, is_our_call,
};
