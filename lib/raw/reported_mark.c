#include "lib/raw/reported_mark.h"

#include "lib/raw/startup.h"

void reported_mark_set(uint64_t mark)
{
    void *place = (void *)startup_value(STARTUP_RANDOM);
    if (place)
        __builtin_memcpy(place, &mark, sizeof mark);
}
