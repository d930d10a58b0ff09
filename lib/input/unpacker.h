/* An input that unpacks gzip and zstd, and passes anything else through. */
#pragma once

#include "lib/input/input.h"

#define AUTO_UNPACKER __attribute__((cleanup(unpacker_destroy)))

/* `packed` must outlive it. NULL without memory. */
struct input *unpacker_create(struct input *packed);

/* Accepts a pointer to NULL. */
void unpacker_destroy(struct input **input);
