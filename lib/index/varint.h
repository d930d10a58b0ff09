/* LEB128 numbers, as DWARF and the index store them. Bits beyond the 64th are dropped. */
#pragma once

#include "proto/cursor.h"

enum {
    VARINT_SIZE_MAX = 10
};

/* Sets `shift` to the number of bits that were stored. */
static inline uint64_t cursor_leb_bits(struct cursor *cursor, uint64_t *shift)
{
    uint64_t value = 0;
    for (*shift = 0; cursor->at < cursor->end;) {
        uint8_t byte = *cursor->at++;
        if (*shift < 64)
            value |= (uint64_t)(byte & 0x7f) << *shift;
        *shift += 7;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    *shift = 64;
    return 0;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    if (__builtin_expect(cursor->at < cursor->end && *cursor->at < 0x80, 1))
        return *cursor->at++;
    uint64_t shift;
    return cursor_leb_bits(cursor, &shift);
}

/* The same, for numbers that are as likely to take two bytes as one. It does not branch on that. */
static inline uint64_t cursor_mixed_uleb(struct cursor *cursor)
{
    if (__builtin_expect(cursor_left(cursor) < 2 || cursor->at[0] & cursor->at[1] & 0x80, 0))
        return cursor_uleb(cursor);
    uint64_t low = cursor->at[0], high = cursor->at[1], is_long = low >> 7;
    cursor->at += 1 + is_long;
    return (low & 0x7f) | (high << 7 & -is_long);
}

/* In two's complement, so that adding it to an unsigned number wraps as it should. */
static inline uint64_t cursor_sleb(struct cursor *cursor)
{
    uint64_t shift, value = cursor_leb_bits(cursor, &shift);
    uint64_t sign = shift < 64 ? UINT64_C(1) << (shift - 1) : 0;
    return (value ^ sign) - sign;
}

/* Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}
