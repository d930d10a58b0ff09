#include "daemon/base/buffer.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_CAPACITY = 256
};

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
    if (!buffer->failed && extra < SIZE_MAX / 4 - buffer->size) {
        size_t capacity = buffer->capacity ? 2 * buffer->capacity : FIRST_CAPACITY;
        if (capacity <= buffer->size + extra)
            capacity = buffer->size + extra + 1;
        char *data = realloc(buffer->data, capacity);
        if (data) {
            buffer->data = data;
            buffer->capacity = capacity;
            return true;
        }
    }
    buffer->failed = true;
    return false;
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base)
{
    char digits[20];
    size_t first = sizeof digits;
    do
        digits[--first] = "0123456789abcdef"[value % base];
    while (value /= base);
    buffer_add(buffer, digits + first, sizeof digits - first);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    add_digits(buffer, value, 10);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    buffer_add_text(buffer, "0x");
    add_digits(buffer, value, 16);
}

void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
{
    for (size_t needed = 1; buffer_reserve(buffer, needed);) {
        size_t room = buffer->capacity - buffer->size;
        va_list copy;
        va_copy(copy, arguments);
        int length = vsnprintf(buffer->data + buffer->size, room, format, copy);
        va_end(copy);
        needed = length < 0 ? SIZE_MAX : (size_t)length;
        if (needed < room) {
            buffer->size += needed;
            return;
        }
    }
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(buffer, format, arguments);
    va_end(arguments);
}

const char *buffer_text(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}
