/* The one hash function: XXH3, whose values are fixed across releases and machines. It is not
 * cryptographic. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    HASH_WIDE_SIZE = 16
};

uint64_t hash_bytes(const void *data, size_t size);
void hash_bytes_wide(const void *data, size_t size, uint8_t digest[HASH_WIDE_SIZE]);
