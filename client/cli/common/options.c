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

uint64_t option_duration(const struct argp_state *state, const char *option, const char *argument)
{
    uint64_t seconds = 0;
    if (!quantity_parse_duration(argument, &seconds))
        argp_error(state, "--%s takes a duration such as 90s, 15m, 2h, 30d or 1w, not '%s'", option,
                   argument);
    return seconds;
}
