#include "lib/service/configuration.h"

void configuration_parse(struct configuration *configuration, const char *help,
                         const struct option_row *options, int argc, char **argv)
{
    const struct option_row rows[] = {
        {"config", 'c', "FILE", "read this configuration file", .text = &configuration->path,
         .choice = &configuration->need, .constant = SETTINGS_REQUIRED},
        {"check-config", 0, NULL, "check the configuration file, and exit",
         .given = &configuration->check_only},
        {0}};
    struct command_line line = {.help = help, .options = options, .more_options = rows};
    command_line_parse(&line, argc, argv);
}
