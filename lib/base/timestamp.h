/* Moments, in microseconds since the epoch, as text: 2026-01-31T23:59:59.123456Z. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TIMESTAMP_SIZE = 40
};

char *timestamp_format(uint64_t microseconds, char text[TIMESTAMP_SIZE]);

/* Takes every spelling of RFC 3339, for the years 1970 to 9999. */
bool timestamp_parse(const char *text, uint64_t *microseconds);

/* Also takes what people leave out: the seconds, the time of day, or the zone, which is then the
 * local one. An earlier year gives 0. */
bool timestamp_parse_typed(const char *text, uint64_t *microseconds);
