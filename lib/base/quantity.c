#include "lib/base/quantity.h"

#include <ctype.h>
#include <string.h>

#include "lib/base/cleanup.h"

/* Returns what follows the number and any spaces, or NULL. */
static const char *read_number(const char *text, uint64_t *number)
{
    char *end;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return isdigit((unsigned char)*text) && !errno ? end + strspn(end, " ") : NULL;
}

bool quantity_parse_size(const char *text, uint64_t *bytes)
{
    static const char prefixes[] = "KMGT";
    const char *unit = read_number(text, bytes);
    if (!unit)
        return false;
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    uint64_t factor = prefix ? UINT64_C(1) << 10 * (prefix - prefixes + 1) : 1;
    unit += prefix != NULL;
    return (!*unit || strcasecmp(unit, "B") == 0 || (prefix && strcasecmp(unit, "iB") == 0)) &&
           !__builtin_mul_overflow(*bytes, factor, bytes);
}

bool quantity_parse_duration(const char *text, uint64_t *seconds)
{
    static const struct {
        const char *name;
        uint64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}, {"w", 7 * 86400}};
    const char *unit = read_number(text, seconds);
    for (size_t i = 0; unit && i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i].name) == 0)
            return !__builtin_mul_overflow(*seconds, units[i].seconds, seconds);
    return unit && !*unit && !*seconds;
}
