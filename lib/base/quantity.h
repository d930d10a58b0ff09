/* Sizes and durations as people write them. Each returns false for anything else, and for a value
 * that does not fit. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* "512", "64K", "500M", "4G", "1T": powers of 1024, in either case, with or without "B" or "iB". */
bool quantity_parse_size(const char *text, uint64_t *bytes);

/* "90s", "15m" or "15min", "2h", "30d", "1w". Only 0 needs no unit. */
bool quantity_parse_duration(const char *text, uint64_t *seconds);
