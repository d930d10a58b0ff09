#include "lib/raw/reported_mark.h"

#include "lib/raw/startup.h"

void reported_mark_set(uint64_t outcome, const uint8_t *id)
{
    struct reported_mark mark = {.outcome = outcome};
    if (id)
        __builtin_memcpy(mark.id, id, sizeof mark.id);
    void *place = (void *)startup_value(STARTUP_RANDOM);
    if (place)
        __builtin_memcpy(place, &mark, sizeof mark);
}
