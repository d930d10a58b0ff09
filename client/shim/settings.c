#include "client/shim/settings.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "client/shim/phrase.h"
#include "proto/places.h"

enum {
    DEADLINE_DEFAULT_MS = 2000,
    DEADLINE_MAX_MS = 24 * 60 * 60 * 1000,
};

static const char prefixes[SETTING_COUNT][20] = {
    [SETTING_RUN] = ENV_RUN "=",
    [SETTING_DEADLINE] = "SYMD_DEADLINE_MS=",
    [SETTING_DIR] = ENV_DIR "=",
    [SETTING_SOCKET] = ENV_SOCKET "=",
    [SETTING_RUNTIME_DIR] = "XDG_RUNTIME_DIR=",
    [SETTING_STATE_HOME] = "XDG_STATE_HOME=",
    [SETTING_HOME] = "HOME=",
};

static bool frozen;
static const char *frozen_values[SETTING_COUNT];

const char *settings_get(enum setting setting)
{
    if (frozen)
        return frozen_values[setting];
    if (getauxval(AT_SECURE))
        return NULL;
    for (char **entry = environ; entry && *entry; entry++) {
        const char *value = phrase_after(*entry, prefixes[setting]);
        if (value)
            return *value ? value : NULL;
    }
    return NULL;
}

unsigned settings_deadline_ms(void)
{
    const char *text = settings_get(SETTING_DEADLINE);
    if (!text)
        return DEADLINE_DEFAULT_MS;
    unsigned value = 0;
    for (; *text >= '0' && *text <= '9'; text++) {
        value = value * 10 + (unsigned)(*text - '0');
        if (value > DEADLINE_MAX_MS)
            value = DEADLINE_MAX_MS;
    }
    return *text ? DEADLINE_DEFAULT_MS : value;
}

void settings_freeze(char *memory, size_t capacity)
{
    size_t used = 0;
    for (enum setting setting = 0; setting < SETTING_COUNT; setting++) {
        const char *value = frozen_values[setting] = settings_get(setting);
        if (!value || used == capacity)
            continue;
        struct phrase copy = phrase_over(memory + used, capacity - used);
        if (setting == SETTING_DIR || setting == SETTING_SOCKET)
            phrase_add_absolute(&copy, value);
        else
            phrase_add(&copy, value);
        if (!copy.cut) {
            frozen_values[setting] = copy.text;
            used += copy.size + 1;
        }
    }
    frozen = true;
}
