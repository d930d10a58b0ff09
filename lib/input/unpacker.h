/* An input that unpacks gzip, zstd, xz, bzip2 and lz4 with libarchive, and passes anything else
 * through. A timeout counts only for what is passed through, and not for its first bytes. */
#pragma once

#include "lib/input/input.h"

#define AUTO_UNPACKER __attribute__((cleanup(unpacker_destroy)))

/* `packed` must outlive it. NULL without memory. */
struct input *unpacker_create(struct input *packed);

/* Accepts a pointer to NULL. */
void unpacker_destroy(struct input **input);
