/* What symd adds to jansson. */
#pragma once

#include <jansson.h>

#include "lib/base/buffer.h"
#include "lib/base/escape.h"

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A JSON string from any bytes: jansson itself refuses what is not UTF-8. NULL without memory. */
json_t *json_text(const char *text);

/* The same from what escape_shortened gives. */
json_t *json_shortened(enum escape_style style, const char *text, size_t limit, const char *mark);

/* The string under a key, or NULL if there is none. */
static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* "0x" and hex digits. */
json_t *json_address(uint64_t address);

/* A moment as timestamp_format spells it. */
json_t *json_time(uint64_t microseconds);

static inline json_t *json_time_or_null(uint64_t microseconds)
{
    return microseconds ? json_time(microseconds) : json_null();
}

/* Appends `value` in the form that jansson's `flags` ask for. NULL fails the buffer. */
void json_add_dumped(struct buffer *out, const json_t *value, size_t flags);

/* Prints `value` on one line of standard output, in ASCII, and releases it. -ENOMEM for NULL. */
int json_print_line(json_t *value);
