/* A growing run of bytes. When memory runs out, `failed` is set and later additions are dropped,
 * so a writer checks once, at the end. All zero is an empty buffer. */
#pragma once

#include <stdarg.h>
#include <string.h>

#include "proto/cursor.h"

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    bool failed;
};

#define AUTO_BUFFER __attribute__((cleanup(buffer_deinit)))

void buffer_deinit(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes and a NUL. */
static inline bool buffer_reserve(struct buffer *buffer, size_t extra)
{
    return (!buffer->failed && extra < buffer->capacity - buffer->size) ||
           buffer_grow(buffer, extra);
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
    if (size && buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, data, size);
        buffer->size += size;
    }
}

static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
    buffer_add(buffer, &character, 1);
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){(const uint8_t *)buffer->data, buffer->size};
}

/* Empties the buffer and keeps its memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* What follows a noun that stands for so many things. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* "a, b or c", for a list that ends with NULL. */
void buffer_add_choices(struct buffer *buffer, const char *const *words);
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
/* "0x" and lower-case digits. */
void buffer_add_hex(struct buffer *buffer, uint64_t value);
void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void buffer_vprintf(struct buffer *buffer, const char *format, va_list arguments)
    __attribute__((format(printf, 2, 0)));

/* For a function whose last parameters are `format` and "...". */
#define BUFFER_ADD_FORMATTED(buffer, format)                                                       \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        buffer_vprintf(buffer, format, arguments);                                                 \
        va_end(arguments);                                                                         \
    } while (0)

/* The contents with a NUL after them, valid until the next change; "" if the buffer failed. */
const char *buffer_text(struct buffer *buffer);
