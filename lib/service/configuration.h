/* Which configuration file a daemon reads, and the options that say so. */
#pragma once

#include "lib/base/command_line.h"
#include "lib/config/settings.h"

struct configuration {
    const char *path; /* NULL until an option or the program gives one */
    enum settings_need need;
    bool check_only;
};

/* Reads a command line that has the daemon's own `options`, --config and --check-config. */
void configuration_parse(struct configuration *configuration, const char *help,
                         const struct option_row *options, int argc, char **argv);
