/* Every instruction is one aligned word. Each pair of constants is a mask, and what an instruction
 * of that kind has under it. */
#include "client/preload/sanitizer/print_site_decoder.h"

#define ADR 0x9f000000, 0x10000000
#define ADRP 0x9f000000, 0x90000000
#define ADD_IMMEDIATE 0xffc00000, 0x91000000
#define LDR 0xffc00000, 0xf9400000
#define STR 0xffc00000, 0xf9000000
#define STR_THEN_ADD 0xffe00c00, 0xf8000400
#define CBZ_OR_CBNZ 0xfe000000, 0xb4000000
#define MOV_TO_X0 0xffe0ffff, 0xaa0003e0
#define BL 0xfc000000, 0x94000000
#define MOVZ_X16 0xffe0001f, 0xd2800010

enum {
    WORD = 4,
    REGISTER_COUNT = 32,
};

static uint32_t word_at(const uint8_t *at)
{
    uint32_t word;
    __builtin_memcpy(&word, at, sizeof word);
    return word;
}

static bool is(const uint8_t *at, uint32_t mask, uint32_t value)
{
    return (word_at(at) & mask) == value;
}

static uintptr_t field(const uint8_t *at, unsigned low, unsigned width)
{
    return word_at(at) >> low & ((1u << width) - 1);
}

static uintptr_t signed_field(const uint8_t *at, unsigned low, unsigned width)
{
    uintptr_t sign = (uintptr_t)1 << (width - 1);
    return (field(at, low, width) ^ sign) - sign;
}

/* What an adr or an adrp puts in its register. */
static uintptr_t relative_address(const uint8_t *at)
{
    uintptr_t distance = signed_field(at, 5, 19) << 2 | field(at, 29, 2);
    return is(at, ADR) ? (uintptr_t)at + distance : (((uintptr_t)at >> 12) + distance) << 12;
}

/* The address of a variable takes two instructions, and others may lie between them. So this notes
 * in `held` what the instruction puts in a register, and tells whether that is a whole address. */
static bool follow(const uint8_t *at, uintptr_t held[REGISTER_COUNT])
{
    uintptr_t *result = &held[field(at, 0, 5)], base = held[field(at, 5, 5)];
    if (is(at, ADR) || is(at, ADRP))
        *result = relative_address(at);
    else if (is(at, ADD_IMMEDIATE))
        *result = base ? base + field(at, 10, 12) : 0;
    else
        return false;
    return *result && !is(at, ADRP);
}

/* "adrp A, PAGE; ldr B, [A, OFFSET]; cbz B" */
static const uint8_t *find_tested_load(struct cursor part, uintptr_t *variable)
{
    for (const uint8_t *at = part.at + -(uintptr_t)part.at % WORD; part.end - at >= 3 * WORD;
         at += WORD) {
        const uint8_t *load = at + WORD, *test = load + WORD;
        if (is(at, ADRP) && is(load, LDR) && is(test, CBZ_OR_CBNZ) &&
            field(load, 5, 5) == field(at, 0, 5) && field(test, 0, 5) == field(load, 0, 5)) {
            *variable = relative_address(at) + 8 * field(load, 10, 12);
            return at;
        }
    }
    return NULL;
}

/* "mov x0, REGISTER; bl FUNCTION" */
static bool read_last_call(struct bytes before, struct decoded_call *decoded)
{
    if (before.size < 2 * WORD)
        return false;
    const uint8_t *call = before.data + before.size - WORD, *move = call - WORD;
    *decoded =
        (struct decoded_call){move, call, (uintptr_t)call + WORD * signed_field(call, 0, 26)};
    return is(move, MOV_TO_X0) && is(call, BL);
}

static uintptr_t find_passed_variable(struct bytes code)
{
    uintptr_t held[REGISTER_COUNT] = {0};
    for (const uint8_t *at = code.data; code.data + code.size - at >= WORD; at += WORD)
        if (follow(at, held) && field(at, 0, 5) == 0)
            return held[0];
    return 0;
}

static size_t count_stores(struct bytes code, uintptr_t *variable)
{
    uintptr_t held[REGISTER_COUNT] = {0};
    size_t count = 0;
    for (const uint8_t *at = code.data; code.data + code.size - at >= WORD; at += WORD) {
        follow(at, held);
        uintptr_t base = held[field(at, 5, 5)];
        if (base && (is(at, STR) || is(at, STR_THEN_ADD))) {
            *variable = base + (is(at, STR) ? 8 * field(at, 10, 12) : 0);
            count++;
        }
    }
    return count;
}

/* "movz x16; movk x16; movk x16; blr x16", which is all of the size. Libraries lie within 48 bits,
 * any call may overwrite x16, and a result comes back in the first argument's register. */
static void put_call(struct wire_writer *writer, uintptr_t function, size_t size)
{
    (void)size;
    static const uint32_t moves[] = {0xd2800010, 0xf2a00010, 0xf2c00010};
    for (size_t i = 0; i < sizeof moves / sizeof *moves; i++)
        wire_put_integer(writer, moves[i] | (function >> 16 * i & 0xffff) << 5, WORD);
    wire_put_integer(writer, 0xd63f0200, WORD);
}

static bool is_our_call(const uint8_t *code)
{
    return is(code, MOVZ_X16);
}

const struct decoder decoder_aarch64 = {
    find_tested_load, read_last_call, find_passed_variable, count_stores, put_call, is_our_call,
};
