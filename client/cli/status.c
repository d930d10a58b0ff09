#include "client/cli/command.h"

int command_status(int argc, char **argv)
{
    (void)argc;
    (void)argv;
    return EXIT_NO_DAEMON;
}
