/* The environment variables that steer a client. Async-signal-safe. */
#pragma once

#include <stddef.h>

enum setting {
    SETTING_RUN,
    SETTING_RUN_FOLDER,
    SETTING_RUN_KEY,
    SETTING_RUN_STDERR,
    SETTING_FILTERS,
    SETTING_DEFER,
    SETTING_KEEP_LIBRARIES,
    SETTING_DEADLINE,
    SETTING_INPUT,
    SETTING_RELEASE,
    SETTING_DIR,
    SETTING_SOCKET,
    /* From here on they are not symd's own. */
    SETTING_RUNTIME_DIR,
    SETTING_STATE_HOME,
    SETTING_HOME,
    SETTING_COUNT,
};

/* NULL if the variable is unset or empty, and always in a setuid or setgid program. */
const char *settings_get(enum setting setting);

/* The value of the first variable that starts with `prefix`, or NULL. */
const char *settings_find(char *const *environment, const char *prefix);

/* The variable's name, and the equals sign. */
const char *settings_prefix(enum setting setting);

/* SYMD_DEADLINE_MS, or its default. */
unsigned settings_deadline_ms(void);

/* Copies the present values to `memory`, for good. They then outlast clearenv(), chdir(), and a
 * stack or heap that is overwritten. Not safe while other threads read the settings. */
void settings_freeze(char *memory, size_t capacity);
