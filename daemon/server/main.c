/* symd: the daemon, in the foreground. */
#include "daemon/server/journald.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/recovery.h"
#include "daemon/server/server.h"
#include "daemon/server/status.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/socket.h"
#include "lib/service/supervisor.h"
#include "proto/brokered.h"
#include "proto/places.h"
#include "proto/private_daemon.h"

enum role {
    ROLE_USER,
    ROLE_PRIVATE,
    ROLE_BROKERED,
};

struct options {
    enum role role;
    struct configuration configuration;
};

static const char help[] =
    "Symbolize and store the reports of this user's processes."
    "\vsymd stays in the foreground, and stops on SIGTERM or SIGINT. It keeps its files in "
    "the XDG folders, or all under " ENV_DIR " if that is set. It reads "
    "~/.config/symd/" CONFIG_NAME " or " ENV_DIR "/" CONFIG_NAME
    " if there is one, and again on SIGHUP.\n\n"
    "Examples:\n"
    "  symd &\n"
    "  " ENV_DIR "=/tmp/symd symd &\n"
    "  symd --config new.conf --check-config";

static void on_lifeline_closed(struct ev_loop *loop, ev_io *lifeline, int events)
{
    (void)events;
    ev_io_stop(loop, lifeline);
    server_stop(ev_userdata(loop), 0);
}

static int serve_privately(struct server *server)
{
    server->is_private = true;
    server_listen(server, PRIVATE_LISTENER_FD, socket_accept);
    ev_io lifeline;
    ev_io_init(&lifeline, on_lifeline_closed, PRIVATE_LIFELINE_FD, EV_READ);
    ev_io_start(server->loop, &lifeline);
    server_run(server);
    return EXIT_SUCCESS;
}

static int serve_for_broker(struct server *server)
{
    server->journald->by_default = journald_has_standard_error();
    status_load_counts(server);
    server_listen(server, BROKERED_CHANNEL_FD, socket_receive_descriptor);
    recovery_watch_spools(server);
    server_stop_when_idle(server);
    server_run(server);
    return server->pipeline->count ? BROKERED_UNFINISHED : EXIT_SUCCESS;
}

static int serve_user(struct server *server, int listener)
{
    server->journald->by_default = journald_has_standard_error();
    server_listen(server, listener, socket_accept);
    recovery_watch_spools(server);
    ev_timer watchdog;
    supervisor_start(server->loop, &watchdog);
    server_run(server);
    supervisor_announce_stop();
    return EXIT_SUCCESS;
}

static int serve(const struct options *options, const struct paths *paths,
                 const struct settings *settings)
{
    AUTO_CLOSE int claim = -1;
    AUTO_CLOSE int listener = -1;
    if (options->role == ROLE_USER &&
        (listener = supervisor_listen(paths->socket, 0600, &claim)) < 0) {
        if (listener == -EACCES || listener == -EROFS)
            log_message("set XDG_RUNTIME_DIR or " ENV_DIR
                        " to a folder of yours, here and for the clients");
        return EXIT_FAILURE;
    }
    static struct server server;
    int status;
    if (server_init(&server, paths, &options->configuration, settings) < 0)
        status = EXIT_FAILURE;
    else if (options->role == ROLE_PRIVATE)
        status = serve_privately(&server);
    else if (options->role == ROLE_BROKERED)
        status = serve_for_broker(&server);
    else
        status = serve_user(&server, take_fd(&listener));
    server_deinit(&server);
    if (claim >= 0)
        unlink(paths->socket);
    return status;
}

static int configure(const struct options *options, struct settings *settings)
{
    const struct configuration *configuration = &options->configuration;
    int error = settings_load(settings, configuration->path, configuration->need, NULL);
    settings_apply_secrets(settings);
    if (error == 0 || options->role != ROLE_PRIVATE)
        return error;
    /* A run must keep its reports, and the file may have asked to keep more than the defaults. */
    log_message("going on with the default settings, and removing no reports");
    settings->retention.count = settings->retention.bytes = STORE_UNLIMITED;
    settings->retention.unstored = STORE_UNLIMITED;
    return 0;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    if (!file_reserve_standard_streams("/dev/null", O_RDWR))
        return EXIT_FAILURE;
    struct options options = {.role = ROLE_USER};
    bool is_service = false;
    const struct option_row rows[] = {
        {PRIVATE_OPTION, .choice = &options.role, .constant = ROLE_PRIVATE},
        {BROKERED_OPTION, .choice = &options.role, .constant = ROLE_BROKERED, .given = &is_service},
        {PRIVATE_SERVICE_OPTION, .given = &is_service},
        {0}};
    configuration_parse(&options.configuration, help, rows, argc, argv);
    struct paths paths;
    if (paths_init(&paths, is_service ? PATHS_SERVICE : PATHS_USER) < 0)
        return EXIT_FAILURE;
    if (!options.configuration.path)
        options.configuration.path = paths.config;
    struct settings settings;
    int status = configure(&options, &settings) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS && !options.configuration.check_only)
        status = serve(&options, &paths, &settings);
    paths_deinit(&paths);
    return status;
}
