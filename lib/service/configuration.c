#include "lib/service/configuration.h"

enum {
    OPTION_CHECK = 512
};

static const struct argp_option option_table[] = {
    {"config", 'c', "FILE", 0, "read this configuration file", 0},
    {"check-config", OPTION_CHECK, NULL, 0, "check the configuration file, and exit", 0},
    {0},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct configuration *configuration = state->input;
    if (key == 'c') {
        configuration->path = argument;
        configuration->need = SETTINGS_REQUIRED;
    } else if (key == OPTION_CHECK) {
        configuration->check_only = true;
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

const struct argp configuration_parser = {.options = option_table, .parser = parse_option};
