/* symctl run */
#include <poll.h>

#include "client/cli/command.h"
#include "client/cli/daemon_link.h"
#include "client/cli/run/child.h"
#include "client/cli/run/sanitizers.h"
#include "client/cli/triage/verdict.h"
#include "client/shim/phrase.h"
#include "client/shim/transport.h"
#include "daemon/base/cleanup.h"
#include "daemon/base/file.h"
#include "daemon/base/hex.h"
#include "daemon/base/log.h"
#include "daemon/store/follower.h"
#include "proto/places.h"

#define PRELOAD_NAME "libsymd-preload.so"

enum {
    EXIT_CANNOT_START = 125,
    RUN_ID_SIZE = 8,
    RUN_DEPTH_MAX = 7,
};

struct options {
    char **command;
    struct sanitizer_options sanitizers;
    struct verdict_options verdict;
};

struct run {
    char id[RUN_DEPTH_MAX * (2 * RUN_ID_SIZE + 1)]; /* inside another run: OUTER.OWN */
    struct buffer directory;                        /* private, and removed at the end */
    struct daemon_link link;
    struct follower follower;
    struct sanitizers sanitizers;
    struct child child;
    struct verdict verdict;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct options *options = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->sanitizers;
        state->child_inputs[1] = &options->verdict;
    }
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a command to run");
    if (key != ARGP_KEY_ARGS)
        return ARGP_ERR_UNKNOWN;
    options->command = state->argv + state->next;
    state->next = state->argc;
    return 0;
}

static const struct argp parser = {
    .parser = parse_option,
    .children =
        (const struct argp_child[]){{.argp = &sanitizer_parser}, {.argp = &verdict_parser}, {0}},
    .args_doc = "-- COMMAND [ARGUMENT...]",
    .doc = "Run a command, and all that it starts, under symd. Print their reports on standard "
           "error, then a summary by bug, and exit as the command did."
           "\vIf no daemon listens, a private one runs for as long as the command. A command that "
           "fails keeps its own exit status. The status is 125 if symctl cannot start, or cannot "
           "see the reports that it was asked to check.\n\nExamples:\n"
           "  symctl run -- ./server --port 8080\n"
           "  symctl run --error-exitcode=1 -- ctest -j8\n"
           "  symctl run --quiet --baseline known-bugs.txt -- make check",
};

static int add_preload(struct run *run)
{
    AUTO_BUFFER struct buffer library = {0}, list = {0};
    int error = file_find_installed("lib/" PRELOAD_NAME, &library);
    if (error < 0)
        return log_error(error, "cannot find " PRELOAD_NAME " beside this program");
    const char *users = getenv("LD_PRELOAD");
    if (users && *users)
        buffer_printf(&list, "%s:", users);
    /* LD_PRELOAD has no way to quote its separators. */
    size_t start = list.size;
    if (!strpbrk(buffer_text(&library), ": ")) {
        buffer_add(&list, library.data, library.size);
    } else {
        buffer_printf(&list, "%s/" PRELOAD_NAME, buffer_text(&run->directory));
        if (!list.failed && symlink(buffer_text(&library), buffer_text(&list) + start) < 0)
            return log_error(negative_errno(), "cannot link to %s", buffer_text(&library));
    }
    return list.failed || setenv("LD_PRELOAD", buffer_text(&list), 1) < 0 ? -ENOMEM : 0;
}

/* The paths are made absolute, since the command may change its working directory. */
static int set_environment(struct run *run)
{
    struct paths own;
    int error = paths_init(&own, PATHS_USER);
    if (error < 0)
        return error;
    const char *folder = getenv(ENV_DIR);
    if ((folder && *folder && setenv(ENV_DIR, own.state, 1) < 0) ||
        setenv(ENV_RUN, run->id, 1) < 0 || setenv(ENV_SOCKET, run->link.paths.socket, 1) < 0)
        error = log_error(negative_errno(), "cannot set the environment");
    paths_deinit(&own);
    return error < 0 ? error : add_preload(run);
}

static int take_report(void *context, const struct catalog_entry *entry)
{
    struct run *run = context;
    const char *inner = phrase_after(entry->fields[CATALOG_RUN], run->id);
    /* An inner run prints its own. */
    if (inner)
        verdict_add(&run->verdict, &run->follower.store, entry,
                    *inner || sanitizers_was_shown(entry->fields[CATALOG_ID]));
    return 0;
}

static void supervise(struct run *run)
{
    while (!run->child.ended) {
        poll(&(struct pollfd){.fd = run->child.signals, .events = POLLIN}, 1,
             COLLECTOR_INTERVAL_MS);
        child_handle_signals(&run->child);
        sanitizers_tick(&run->sanitizers);
        follower_poll(&run->follower, take_report, run);
        sanitizers_print_text(&run->sanitizers, (size_t)run->verdict.grouping.report_count);
    }
    sanitizers_finish(&run->sanitizers);
    int error = daemon_link_wait(&run->link, WIRE_SELECT_RUN, run->id);
    follower_poll(&run->follower, take_report, run);
    sanitizers_print_text(&run->sanitizers, SIZE_MAX);
    run->verdict.is_incomplete = error < 0 || run->follower.store.directory < 0;
}

static int run_linked(struct run *run, const struct options *options)
{
    int error = follower_init(&run->follower, run->link.paths.state, run->link.private_pid > 0);
    if (error == 0 && run->follower.store.directory < 0)
        log_message(
            "the daemon keeps its reports in %s, which is not here: they will not be printed",
            run->link.paths.state);
    if (error == 0)
        error = set_environment(run);
    if (error == 0)
        error = sanitizers_start(&run->sanitizers, &options->sanitizers, &run->link);
    if (error == 0)
        error = child_start(&run->child, options->command);
    if (error == 0)
        supervise(run);
    else
        sanitizers_finish(&run->sanitizers);
    follower_deinit(&run->follower);
    return error;
}

static int run_in_own_directory(struct run *run, const struct options *options)
{
    int error = file_make_temporary_directory("symd-run", &run->directory);
    if (error < 0) {
        log_error(error, "cannot make %s", buffer_text(&run->directory));
    } else {
        error = daemon_link_init(&run->link);
        if (error == 0)
            error = run_linked(run, options);
        daemon_link_deinit(&run->link);
        file_remove_directory(AT_FDCWD, buffer_text(&run->directory));
    }
    buffer_deinit(&run->directory);
    return error;
}

static void make_id(struct run *run)
{
    const char *outer = getenv(ENV_RUN) ?: "";
    size_t length = strspn(outer, "0123456789abcdef.");
    char *own = run->id;
    if (length && !outer[length] && length + 2 * RUN_ID_SIZE + 2 <= sizeof run->id)
        own = stpcpy(stpcpy(own, outer), ".");
    uint8_t id[WIRE_ID_SIZE];
    transport_make_id(id);
    hex_encode(id, RUN_ID_SIZE, own);
}

int command_run(int argc, char **argv)
{
    struct options options = {0};
    struct run run = {0};
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options))
        return EXIT_CANNOT_START;
    make_id(&run);

    int error = verdict_init(&run.verdict, &options.verdict);
    if (error == 0)
        error = child_init(&run.child);
    if (error == 0)
        error = run_in_own_directory(&run, &options);
    int status = error < 0 ? error : verdict_finish(&run.verdict, run.id);
    verdict_deinit(&run.verdict);
    if (error == 0 && run.child.wait_status)
        return child_end_alike(&run.child);
    return status < 0 ? EXIT_CANNOT_START : status;
}
