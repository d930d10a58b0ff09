/* What symd adds to jansson. */
#pragma once

#include <jansson.h>

#define AUTO_JSON __attribute__((cleanup(json_decrefp)))

/* A JSON string from any bytes: jansson itself refuses what is not UTF-8. NULL without memory. */
json_t *json_text(const char *text);

/* Prints `value` on one line of standard output, in ASCII, and releases it. -ENOMEM for NULL. */
int json_print_line(json_t *value);
