/* Bytes and addresses in hexadecimal. */
#pragma once

#include "proto/identity.h"

#include <stddef.h>

enum {
    BUILD_ID_TEXT_SIZE = 2 * BUILD_ID_MAX + 1
};

/* Writes 2 * size digits and a NUL, and returns `text`. */
char *hex_encode(const void *data, size_t size, char *text);

/* Reads `length` digits into length / 2 bytes. False if it is odd or one is not a digit. */
bool hex_decode(const char *text, size_t length, uint8_t *bytes);

bool hex_parse_build_id(const char *text, size_t length, struct build_id *id);

/* Reads all of `text` as a 64-bit number, with or without "0x". */
bool hex_parse_address(const char *text, uint64_t *address);
