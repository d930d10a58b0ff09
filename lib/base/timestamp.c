#include "lib/base/timestamp.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#include "lib/base/clock.h"
#include "lib/base/span.h"

char *timestamp_format(uint64_t microseconds, char text[TIMESTAMP_SIZE])
{
    time_t seconds = (time_t)(microseconds / MICROSECONDS_PER_SECOND);
    struct tm parts = {0};
    gmtime_r(&seconds, &parts);
    size_t length = strftime(text, TIMESTAMP_SIZE, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(text + length, TIMESTAMP_SIZE - length, ".%06uZ",
             (unsigned)(microseconds % MICROSECONDS_PER_SECOND));
    return text;
}

/* These two return the rest of the text, or NULL. Digits past the sixth are dropped. */
static const char *read_fraction(const char *text, int64_t *microseconds)
{
    if (!text || (*text != '.' && *text != ',') || !is_digit(text[1]))
        return text;
    for (int64_t unit = MICROSECONDS_PER_SECOND; is_digit(*++text);)
        *microseconds += (*text - '0') * (unit /= 10);
    return text;
}

static const char *read_time_of_day(const char *text, struct tm *parts, int64_t *microseconds)
{
    if (!text || !*text || !strchr("Tt _", *text))
        return text;
    text = strptime(text + 1, "%H:%M", parts);
    return text && *text == ':' ? read_fraction(strptime(text, ":%S", parts), microseconds) : text;
}

/* A leap second counts as the one after it. */
static bool read_moment(const char *text, bool needs_zone, int64_t *microseconds)
{
    struct tm parts = {.tm_isdst = -1}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    /* timegm moves a day that does not exist into another month. */
    struct tm day = parts;
    timegm(&day);
    *microseconds = 0;
    rest = read_time_of_day(rest, &parts, microseconds);
    bool has_zone = rest && *rest;
    if (has_zone)
        rest = *rest == 'z' ? rest + 1 : strptime(rest, "%z", &zone);
    if (!rest || *rest || (needs_zone && !has_zone) || day.tm_mon != parts.tm_mon ||
        parts.tm_year < 0 || parts.tm_sec > 60 || labs(zone.tm_gmtoff) >= 24L * 60 * 60)
        return false;
    int64_t seconds = has_zone ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts);
    *microseconds += seconds * MICROSECONDS_PER_SECOND;
    return true;
}

bool timestamp_parse(const char *text, uint64_t *microseconds)
{
    const int64_t start_of_year_10000 = INT64_C(253402300800) * MICROSECONDS_PER_SECOND;
    int64_t moment;
    if (fnmatch("[0-9]??[0-9]-?[0-9]-?[0-9]?[0-9]?:??:??[.,Zz+-]*", text, 0) != 0 ||
        !read_moment(text, true, &moment))
        return false;
    *microseconds = (uint64_t)moment;
    return moment >= 0 && moment < start_of_year_10000;
}

bool timestamp_parse_typed(const char *text, uint64_t *microseconds)
{
    int64_t moment;
    if (!read_moment(text, false, &moment))
        return false;
    *microseconds = moment < 0 ? 0 : (uint64_t)moment;
    return true;
}
