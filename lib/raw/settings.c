#include "lib/raw/settings.h"

#include <sys/auxv.h>
#include <unistd.h>

#include "lib/raw/phrase.h"
#include "proto/places.h"
#include "proto/run.h"

enum {
    DEADLINE_DEFAULT_MS = 2000,
    DEADLINE_MAX_MS = 24 * 60 * 60 * 1000,
};

static const char prefixes[SETTING_COUNT][21] = {
    [SETTING_RUN] = ENV_RUN "=",
    [SETTING_RUN_FOLDER] = ENV_RUN_FOLDER "=",
    [SETTING_RUN_KEY] = ENV_RUN_KEY "=",
    [SETTING_RUN_STDERR] = ENV_RUN_STDERR "=",
    [SETTING_FILTERS] = ENV_FILTERS "=",
    [SETTING_DEFER] = ENV_DEFER "=",
    [SETTING_KEEP_LIBRARIES] = ENV_KEEP_LIBRARIES "=",
    [SETTING_DEADLINE] = "SYMD_DEADLINE_MS=",
    [SETTING_INPUT] = ENV_INPUT "=",
    [SETTING_RELEASE] = ENV_RELEASE "=",
    [SETTING_DIR] = ENV_DIR "=",
    [SETTING_SOCKET] = ENV_SOCKET "=",
    [SETTING_RUNTIME_DIR] = "XDG_RUNTIME_DIR=",
    [SETTING_STATE_HOME] = "XDG_STATE_HOME=",
    [SETTING_HOME] = "HOME=",
};

static bool frozen;
static const char *frozen_values[SETTING_COUNT];

const char *settings_find(char *const *environment, const char *prefix)
{
    for (const char *value; environment && *environment; environment++)
        if (**environment == *prefix && (value = phrase_after(*environment, prefix)))
            return value;
    return NULL;
}

const char *settings_get(enum setting setting)
{
    if (frozen)
        return frozen_values[setting];
    const char *value = getauxval(AT_SECURE) ? NULL : settings_find(environ, prefixes[setting]);
    return value && *value ? value : NULL;
}

const char *settings_prefix(enum setting setting)
{
    return prefixes[setting];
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
        if (setting == SETTING_INPUT || setting == SETTING_DIR || setting == SETTING_SOCKET)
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
