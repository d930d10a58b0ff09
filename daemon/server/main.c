/* symd: the daemon, in the foreground. */
#include <argp.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/log.h"
#include "daemon/base/socket.h"
#include "daemon/server/private.h"
#include "daemon/server/server.h"
#include "proto/places.h"

enum {
    OPTION_PRIVATE = 256
};

static const struct argp_option option_table[] = {
    {PRIVATE_OPTION, OPTION_PRIVATE, NULL, OPTION_HIDDEN, NULL, 0},
    {0},
};

struct options {
    bool is_private;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct options *options = state->input;
    if (key != OPTION_PRIVATE)
        return ARGP_ERR_UNKNOWN;
    options->is_private = true;
    return 0;
}

static const struct argp parser = {
    .options = option_table,
    .parser = parse_option,
    .doc = "Symbolize and store the reports of this user's processes."
           "\vsymd stays in the foreground, and stops on SIGTERM or SIGINT. It keeps its files in "
           "the XDG folders, or all under " ENV_DIR " if that is set.\n\n"
           "Examples:\n"
           "  symd &\n"
           "  " ENV_DIR "=/tmp/symd symd &",
};

static void on_lifeline_closed(struct ev_loop *loop, ev_io *lifeline, int events)
{
    (void)events;
    ev_io_stop(loop, lifeline);
    server_stop(ev_userdata(loop), 0);
}

static int serve_privately(const struct paths *paths, const struct settings *settings)
{
    static struct server server;
    int error = server_init(&server, paths, settings);
    if (error == 0) {
        listener_start(&server, PRIVATE_LISTENER_FD);
        ev_io lifeline;
        ev_io_init(&lifeline, on_lifeline_closed, PRIVATE_LIFELINE_FD, EV_READ);
        ev_io_start(server.loop, &lifeline);
        server_run(&server);
    }
    server_deinit(&server);
    return error;
}

static int serve(const struct paths *paths, const struct settings *settings)
{
    AUTO_CLOSE int claim = socket_claim(paths->socket);
    if (claim == -EADDRINUSE) {
        log_message("another symd is listening on %s", paths->socket);
        return claim;
    }
    AUTO_CLOSE int listener = claim < 0 ? claim : socket_listen(paths->socket);
    if (listener < 0)
        return log_error(listener, "cannot listen on %s", paths->socket);

    static struct server server;
    int error = server_init(&server, paths, settings);
    if (error == 0) {
        listener_start(&server, take_fd(&listener));
        recovery_watch_spools(&server);
        server_run(&server);
    }
    server_deinit(&server);
    unlink(paths->socket);
    return error;
}

int main(int argc, char **argv)
{
    argp_program_version = "symd " SYMD_VERSION;
    argp_err_exit_status = 2;
    struct options options = {0};
    struct paths paths;
    if (argp_parse(&parser, argc, argv, 0, NULL, &options) || paths_init(&paths, PATHS_USER) < 0)
        return EXIT_FAILURE;
    struct settings settings = settings_default();
    int error = (options.is_private ? serve_privately : serve)(&paths, &settings);
    paths_deinit(&paths);
    return error < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
