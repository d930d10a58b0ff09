#include "client/cli/common/options.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#include "lib/base/buffer.h"
#include "lib/base/clock.h"
#include "lib/base/quantity.h"

unsigned option_choose(const struct argp_state *state, const char *option, const char *argument,
                       const char *const *choices)
{
    char listed[256] = "";
    for (unsigned i = 0; choices[i]; i++) {
        if (strcmp(choices[i], argument) == 0)
            return i;
        size_t length = strlen(listed);
        snprintf(listed + length, sizeof listed - length, "%s%s",
                 i == 0           ? ""
                 : choices[i + 1] ? ", "
                                  : " or ",
                 choices[i]);
    }
    argp_error(state, "--%s takes %s, not '%s'", option, listed, argument);
    return 0;
}

uint64_t option_number(const struct argp_state *state, const char *option, const char *argument,
                       uint64_t largest)
{
    char *end;
    errno = 0;
    uint64_t number = strtoull(argument, &end, 10);
    if (!isdigit((unsigned char)*argument) || *end || errno || number > largest)
        argp_error(state, "--%s takes a number from 0 to %" PRIu64 ", not '%s'", option, largest,
                   argument);
    return number;
}

uint64_t option_size(const struct argp_state *state, const char *option, const char *argument)
{
    uint64_t bytes = 0;
    if (!quantity_parse_size(argument, &bytes))
        argp_error(state, "--%s takes a size such as 500M or 2G, not '%s'", option, argument);
    return bytes;
}

uint64_t option_duration(const struct argp_state *state, const char *option, const char *argument)
{
    uint64_t seconds = 0;
    if (!quantity_parse_duration(argument, &seconds))
        argp_error(state, "--%s takes a duration such as 90s, 15m, 2h, 30d or 1w, not '%s'", option,
                   argument);
    return seconds;
}

/* These two return the rest of the text, or NULL. */

static const char *read_fraction(const char *text, uint64_t *microseconds)
{
    if (!text || *text != '.')
        return text;
    for (uint64_t scale = MICROSECONDS_PER_SECOND; isdigit((unsigned char)*++text);)
        *microseconds += (uint64_t)(*text - '0') * (scale /= 10);
    return text;
}

static const char *read_time_of_day(const char *text, struct tm *parts, uint64_t *microseconds)
{
    if (!text || (*text != 'T' && *text != ' '))
        return text;
    text = strptime(text + 1, "%H:%M", parts);
    return text && *text == ':' ? read_fraction(strptime(text, ":%S", parts), microseconds) : text;
}

/* Without a zone, the time is local. */
static bool parse_date(const char *text, uint64_t *microseconds)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = read_time_of_day(strptime(text, "%Y-%m-%d", &parts), &parts, microseconds);
    bool has_zone = rest && *rest;
    if (has_zone)
        rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    int day = parts.tm_mday;
    parts.tm_isdst = -1;
    time_t seconds = has_zone ? timegm(&parts) - zone.tm_gmtoff : mktime(&parts);
    *microseconds += seconds > 0 ? (uint64_t)seconds * MICROSECONDS_PER_SECOND : 0;
    /* A day that its month lacks has become one of the next. */
    return parts.tm_mday == day && parts.tm_year >= 0;
}

uint64_t option_time(const struct argp_state *state, const char *option, const char *argument)
{
    uint64_t now = clock_real(), seconds, microseconds = 0;
    if (quantity_parse_duration(argument, &seconds))
        return seconds < now / MICROSECONDS_PER_SECOND ? now - seconds * MICROSECONDS_PER_SECOND
                                                       : 0;
    if (*argument == '@')
        return option_number(state, option, argument + 1, UINT64_MAX / MICROSECONDS_PER_SECOND) *
               MICROSECONDS_PER_SECOND;
    if (!parse_date(argument, &microseconds))
        argp_error(state,
                   "--%s takes a time such as 2h, 2026-01-31 or '2026-01-31 14:30', not '%s'",
                   option, argument);
    return microseconds;
}

const char *option_single(const struct argp_state *state, const char *option, const char *argument,
                          bool is_set)
{
    if (is_set)
        argp_error(state, "--%s can be given only once", option);
    if (!*argument)
        argp_error(state, "--%s has an empty value", option);
    return argument;
}
