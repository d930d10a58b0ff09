/* The bounds-checked cursor through which all binary input is read.
 *
 * A read past the end gives zero, empties the cursor and sets `failed`. A parser can therefore
 * read a whole structure and check once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool big_endian;
    bool failed;
};

static inline struct cursor cursor_over(struct bytes bytes)
{
    return (struct cursor){.at = bytes.data,
                           .end = bytes.size ? bytes.data + bytes.size : bytes.data};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

/* The next `size` bytes, or none if there are fewer. */
static inline struct bytes cursor_bytes(struct cursor *cursor, uint64_t size)
{
    struct bytes taken = {cursor->at, 0};
    if (__builtin_expect(size > cursor_left(cursor), 0)) {
        cursor_fail(cursor);
    } else if (size) {
        taken.size = (size_t)size;
        cursor->at += size;
    }
    return taken;
}

#define CURSOR_DEFINE_READER(bits)                                                                 \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        uint##bits##_t value = 0;                                                                  \
        struct bytes bytes = cursor_bytes(cursor, sizeof value);                                   \
        if (bytes.size)                                                                            \
            __builtin_memcpy(&value, bytes.data, sizeof value);                                    \
        bool native = cursor->big_endian == (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__);              \
        return native ? value : __builtin_bswap##bits(value);                                      \
    }
CURSOR_DEFINE_READER(16)
CURSOR_DEFINE_READER(32)
CURSOR_DEFINE_READER(64)
#undef CURSOR_DEFINE_READER

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    struct bytes bytes = cursor_bytes(cursor, 1);
    return bytes.size ? bytes.data[0] : 0;
}

/* "" if the string has no end. */
static inline const char *cursor_string(struct cursor *cursor)
{
    const uint8_t *start = cursor->at;
    const uint8_t *end =
        cursor_left(cursor) ? __builtin_memchr(start, '\0', cursor_left(cursor)) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    cursor->at = end + 1;
    return (const char *)start;
}
