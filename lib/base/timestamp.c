#include "lib/base/timestamp.h"

#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define SECONDS_FORMAT "%Y-%m-%dT%H:%M:%S"

char *timestamp_format(uint64_t microseconds, char text[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(microseconds / MICROSECONDS_PER_SECOND);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t length = strftime(text, TIMESTAMP_SIZE, SECONDS_FORMAT, &parts);
    snprintf(text + length, TIMESTAMP_SIZE - length, ".%06uZ",
             (unsigned)(microseconds % MICROSECONDS_PER_SECOND));
    return text;
}

bool timestamp_parse(const char *text, uint64_t *microseconds)
{
    struct tm parts = {0};
    const char *fraction = strptime(text, SECONDS_FORMAT ".", &parts);
    if (!fraction)
        return false;
    char *end;
    *microseconds =
        (uint64_t)timegm(&parts) * MICROSECONDS_PER_SECOND + strtoul(fraction, &end, 10);
    return end == fraction + 6 && *end == 'Z';
}
