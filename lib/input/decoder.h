/* An input that turns UTF-16 and UTF-32 into UTF-8 with iconv, if a byte order mark declares them,
 * and passes anything else through. */
#pragma once

#include "lib/input/input.h"

#define AUTO_DECODER __attribute__((cleanup(decoder_destroy)))

/* `encoded` must outlive it. NULL without memory. */
struct input *decoder_create(struct input *encoded);

/* Accepts a pointer to NULL. */
void decoder_destroy(struct input **input);
