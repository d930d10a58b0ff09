/* symctl forward */
#include "client/cli/common/command.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#define FORWARDER "libexec/symd/symd-forwarder"

/* The forwarder reads the arguments itself. Only that program links libcurl. */
int command_forward(int argc, char **argv)
{
    (void)argc;
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(FORWARDER, &program);
    if (error == 0 && execv(buffer_text(&program), argv) < 0)
        error = negative_errno();
    log_error(error, "cannot run " FORWARDER ", which is installed with symctl");
    return EXIT_FAILURE;
}
