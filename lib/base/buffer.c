#include "lib/base/buffer.h"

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

/* Writes in place, from the last digit back. */
static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base, size_t count)
{
    if (!buffer_reserve(buffer, count))
        return;
    char *first = buffer->data + buffer->size;
    buffer->size += count;
    for (; count--; value /= base)
        first[count] = "0123456789abcdef"[value % base];
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
    size_t count = 1;
    for (uint64_t rest = value; rest >= 10; rest /= 10)
        count++;
    add_digits(buffer, value, 10, count);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
    buffer_add_text(buffer, "0x");
    add_digits(buffer, value, 16, 16 - (size_t)__builtin_clzll(value | 1) / 4);
}

void buffer_add_choices(struct buffer *buffer, const char *const *words)
{
    for (size_t i = 0; words[i]; i++) {
        if (i)
            buffer_add_text(buffer, words[i + 1] ? ", " : " or ");
        buffer_add_text(buffer, words[i]);
    }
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
    BUFFER_ADD_FORMATTED(buffer, format);
}

const char *buffer_text(struct buffer *buffer)
{
    if (!buffer_reserve(buffer, 0))
        return "";
    buffer->data[buffer->size] = '\0';
    return buffer->data;
}
