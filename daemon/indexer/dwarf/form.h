/* DWARF's forms: how a value is stored, and what kind of value it is. */
#pragma once

#include <dwarf.h>
#include <endian.h>
#include <string.h>

#include "lib/index/varint.h"

/* What decides the sizes of forms. */
struct format {
    uint8_t version, address_size, offset_size;
};

enum {
    STANDARD_FORM_COUNT = DW_FORM_addrx4 + 1
};

enum storage {
    STORAGE_FIXED,
    STORAGE_IMPLICIT, /* in the abbreviation; the sizes of all that follow vary */
    STORAGE_ULEB,
    STORAGE_SLEB,
    STORAGE_ULEB_AND_WORD, /* read as one number, with the ULEB in its upper half */
    STORAGE_STRING,
    STORAGE_BLOCK, /* after a length of `size` bytes, or a ULEB one if that is 0 */
    STORAGE_INDIRECT,
    STORAGE_UNKNOWN,
};

enum value_kind {
    VALUE_NONE,
    VALUE_CONSTANT, /* also a flag, or an offset in another section */
    VALUE_BLOCK,
    VALUE_ADDRESS,
    VALUE_ADDRESS_INDEX,
    VALUE_ADDRESS_INDEX_AND_OFFSET,
    VALUE_LIST_INDEX,
    VALUE_STRING,
    VALUE_STRING_OFFSET,
    VALUE_STRING_INDEX,
    VALUE_LINE_STRING,
    VALUE_ALTERNATE_STRING,
    VALUE_UNIT_REFERENCE,
    VALUE_FILE_REFERENCE,
    VALUE_ALTERNATE_REFERENCE,
    VALUE_SIGNATURE,
};

/* Four bytes, so that it travels in a register. */
struct form {
    uint8_t storage, size;
    uint16_t kind;
};

struct value {
    enum value_kind kind;
    uint64_t number;     /* of a block, its size */
    const uint8_t *data; /* only for VALUE_BLOCK and VALUE_STRING */
};

struct form form_describe(uint64_t code, struct format format);

/* Reads the forms that are rare or whose values are not numbers. */
struct value form_read_other(struct cursor *cursor, struct form form, struct format format);

/* A number of `size` bytes. Of a longer one than 8, the result is unspecified. */
static inline uint64_t cursor_number(struct cursor *cursor, unsigned size)
{
    uint64_t value = 0;
    if (__builtin_expect(size < 8 && cursor_left(cursor) >= 8 && !cursor->big_endian, 1)) {
        memcpy(&value, cursor->at, sizeof value);
        cursor->at += size;
        return le64toh(value) & ((UINT64_C(1) << 8 * size) - 1);
    }
    if (size == 8)
        return cursor_u64(cursor);
    struct bytes bytes = cursor_bytes(cursor, size);
    for (size_t i = 0; i < bytes.size; i++)
        value = value << 8 | bytes.data[cursor->big_endian ? i : bytes.size - 1 - i];
    return value;
}

/* Reads the length that starts a unit or a table, which also tells 32-bit DWARF from 64-bit. */
static inline uint64_t cursor_initial_length(struct cursor *cursor, struct format *format)
{
    uint32_t length = cursor_u32(cursor);
    format->offset_size = length == UINT32_MAX ? 8 : 4;
    return length == UINT32_MAX ? cursor_u64(cursor) : length;
}

/* Takes the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_over(cursor_bytes(cursor, size));
    part.big_endian = cursor->big_endian;
    part.failed = cursor->failed;
    return part;
}

static inline struct value form_read(struct cursor *cursor, struct form form, struct format format)
{
    if (form.storage == STORAGE_FIXED)
        return (struct value){form.kind, cursor_number(cursor, form.size), NULL};
    if (form.storage == STORAGE_ULEB)
        return (struct value){form.kind, cursor_uleb(cursor), NULL};
    if (form.storage == STORAGE_IMPLICIT)
        return (struct value){form.kind, 0, NULL};
    /* Through a copy, so that the caller's cursor can stay in registers. */
    struct cursor copy = *cursor;
    struct value value = form_read_other(&copy, form, format);
    *cursor = copy;
    return value;
}
