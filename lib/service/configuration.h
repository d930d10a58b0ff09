/* Which configuration file a daemon reads, and the options that say so. */
#pragma once

#include <argp.h>

#include "lib/config/settings.h"

struct configuration {
    const char *path; /* NULL until an option or the program gives one */
    enum settings_need need;
    bool check_only;
};

/* A child parser for --config and --check-config. Its input is a struct configuration. */
extern const struct argp configuration_parser;
