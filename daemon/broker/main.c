/* symd-broker: the system service, in the foreground. */
#include "daemon/broker/broker.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/service_folders.h"
#include "lib/service/supervisor.h"

static const char help[] =
    "Serve all users on " SYSTEM_SOCKET ", each through a symd that runs as that user."
    "\vsymd-broker needs root, and is normally started by symd.socket. It reads " SYSTEM_CONFIG
    " if there is one, and again on SIGHUP. It stops on SIGTERM or SIGINT.\n\n"
    "Examples:\n"
    "  systemctl enable --now symd.socket symd.service\n"
    "  symd-broker --check-config && systemctl reload symd";

static int serve(const struct configuration *configuration)
{
    if (geteuid() != 0)
        return log_failure(-EPERM, "the service needs root. `symd` is the daemon for one user.");
    AUTO_CLOSE int claim = -1;
    int error = service_folders_make_shared();
    int listener = error < 0 ? error : supervisor_listen(SYSTEM_SOCKET, 0666, &claim);
    error = listener < 0 ? listener : broker_run(configuration, listener);
    if (claim >= 0)
        unlink(SYSTEM_SOCKET);
    return error;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd-broker (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    struct configuration configuration = {.path = SYSTEM_CONFIG};
    if (!file_reserve_standard_streams("/dev/null", O_RDWR))
        return EXIT_FAILURE;
    configuration_parse(&configuration, help, NULL, argc, argv);
    struct settings settings;
    int error = configuration.check_only
                    ? settings_load(&settings, configuration.path, configuration.need, NULL)
                    : serve(&configuration);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
