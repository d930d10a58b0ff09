/* symctl forward */
#include "client/cli/common/command.h"
#include "client/cli/stored/view.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"

#define FORWARDER "libexec/symd/symd-forwarder"

/* A job's last crash may still be pending or spooled. If it cannot be stored, the rest is sent. */
static void wait_for_reports(void)
{
    AUTO_VIEW struct view view;
    if (view_init(&view) == 0)
        view_wait(&view, WIRE_SELECT_ID, "");
}

/* The forwarder reads the arguments itself. Only that program links libcurl. */
int command_forward(int argc, char **argv)
{
    if (argc == 1)
        wait_for_reports();
    AUTO_BUFFER struct buffer program = {0};
    int error = file_find_installed(FORWARDER, &program);
    if (error == 0 && execv(buffer_text(&program), argv) < 0)
        error = negative_errno();
    log_error(error, "cannot run " FORWARDER ", which is installed with symctl");
    return EXIT_FAILURE;
}
