/* symd-forwarder, which `symctl forward` becomes. It is a program of its own because libcurl loads
 * some thirty libraries, which no other command should wait for. */
#include "daemon/forwarder/forward.h"
#include "daemon/forwarder/stop.h"
#include "daemon/forwarder/users.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/secrets.h"
#include "lib/config/settings.h"
#include "proto/places.h"

static const char help[] =
    "Send each report that has not been sent yet to the Sentry in " ENV_SENTRY_DSN "."
    "\vThe status is 1 if a report was refused or is still to send.\n\n"
    "Examples:\n"
    "  symctl forward\n"
    "  symctl forward --follow";

int main(int argc, char **argv)
{
    bool is_symctl = strcmp(program_invocation_short_name, "symctl forward") == 0;
    argp_program_version =
        is_symctl ? "symctl (symd) " SYMD_VERSION : "symd-forwarder (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    if (!file_reserve_standard_streams("/dev/null", O_RDWR))
        return EXIT_FAILURE;
    bool follows = false, all_users = false;
    const struct option_row rows[] = {
        {"follow", 0, NULL, "go on as reports come, and never give up", .given = &follows},
        {"all-users", 0, NULL, "for root: every user's store under the system service",
         .given = &all_users},
        {0}};
    command_line_parse(&(struct command_line){.help = help, .options = rows}, argc, argv);
    secrets_defer_patterns(settings_load_secrets);
    stop_listen();

    struct sentry sentry;
    int error = sentry_init(&sentry, getenv(ENV_SENTRY_DSN) ?: "");
    int status = error == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
    if (error == 0)
        status = all_users ? forward_all_users(&sentry, follows) : forward_store(&sentry, follows);
    sentry_deinit(&sentry);
    return status;
}
