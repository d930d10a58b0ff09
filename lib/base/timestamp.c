#include "lib/base/timestamp.h"

#include <stdio.h>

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

static bool take_one_of(struct span *text, const char *characters)
{
    bool is_there = !span_is_empty(*text) && strchr(characters, *text->at);
    text->at += is_there;
    return is_there;
}

static bool take_number(struct span *text, int digits, int most, int *number)
{
    for (*number = 0; digits && !span_is_empty(*text) && is_digit(*text->at); digits--)
        *number = *number * 10 + (*text->at++ - '0');
    return !digits && *number <= most;
}

/* Gives the day's start, in seconds. */
static bool take_date(struct span *text, int64_t *seconds)
{
    int year, month, day;
    if (!take_number(text, 4, 9999, &year) || !span_skip(text, "-") ||
        !take_number(text, 2, 12, &month) || !span_skip(text, "-") ||
        !take_number(text, 2, 31, &day))
        return false;
    struct tm parts = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    *seconds = timegm(&parts);
    /* timegm moves a day that does not exist into another month. */
    return parts.tm_mon == month - 1;
}

/* A leap second counts as the one after it, and digits past the sixth are dropped. */
static bool take_time_of_day(struct span *text, int64_t *microseconds)
{
    int hour, minute, second;
    if (!take_number(text, 2, 23, &hour) || !span_skip(text, ":") ||
        !take_number(text, 2, 59, &minute) || !span_skip(text, ":") ||
        !take_number(text, 2, 60, &second))
        return false;
    int64_t unit = MICROSECONDS_PER_SECOND;
    *microseconds = ((hour * 60 + minute) * 60 + second) * unit;
    if (!take_one_of(text, ".,"))
        return true;
    for (int digit; take_number(text, 1, 9, &digit);)
        *microseconds += digit * (unit /= 10);
    return unit < MICROSECONDS_PER_SECOND;
}

/* RFC 3339 has "+02:00". strftime writes "+0200", and PostgreSQL "+02". */
static bool take_offset(struct span *text, int *seconds)
{
    int sign = span_starts(*text, "-") ? -1 : 1, hours, minutes = 0;
    *seconds = 0;
    if (take_one_of(text, "Zz"))
        return true;
    if (!take_one_of(text, "+-") || !take_number(text, 2, 23, &hours))
        return false;
    if ((span_skip(text, ":") || !span_is_empty(*text)) && !take_number(text, 2, 59, &minutes))
        return false;
    *seconds = sign * (hours * 60 + minutes) * 60;
    return true;
}

bool timestamp_parse(const char *text, uint64_t *microseconds)
{
    const int64_t start_of_year_10000 = INT64_C(253402300800) * MICROSECONDS_PER_SECOND;
    struct span rest = span_of(text);
    int64_t day, time_of_day;
    int offset;
    if (!take_date(&rest, &day) || !take_one_of(&rest, "Tt _") ||
        !take_time_of_day(&rest, &time_of_day) || !take_offset(&rest, &offset) ||
        !span_is_empty(rest))
        return false;
    int64_t moment = (day - offset) * (int64_t)MICROSECONDS_PER_SECOND + time_of_day;
    *microseconds = (uint64_t)moment;
    return moment >= 0 && moment < start_of_year_10000;
}
