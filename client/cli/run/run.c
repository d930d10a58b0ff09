/* symctl run */
#include "client/cli/run/run.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/cli/common/command.h"
#include "client/cli/run/child.h"
#include "client/shim/transport.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"

struct run {
    char *id;
    struct run_options options;
    struct collection collection;
    struct environment environment;
    struct child child;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    (void)argument;
    struct run_options *options = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &options->sanitizers;
        state->child_inputs[1] = &options->verdict;
        state->child_inputs[2] = &options->hangs;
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
        (const struct argp_child[]){
            {.argp = &sanitizer_parser}, {.argp = &verdict_parser}, {.argp = &hang_parser}, {0}},
    .args_doc = "-- COMMAND [ARGUMENT...]",
    .doc = "Run a command, and all that it starts, under symd. Print their reports on standard "
           "error, then a summary by bug, and exit as the command did."
           "\vIf no daemon listens, a private one runs for as long as the command. A command that "
           "fails keeps its own exit status. The status is 125 if symctl cannot start, or cannot "
           "hear or store a report that it was asked to check.\n\nExamples:\n"
           "  symctl run -- ./server --port 8080\n"
           "  symctl run --error-exitcode=1 -- ctest -j8\n"
           "  symctl run --hang-after 5m -- ctest --timeout 330\n"
           "  symctl run --quiet --baseline known-bugs.txt -- make check",
};

static int set_up(struct run *run)
{
    struct collection *collection = &run->collection;
    struct daemon_link *link = &collection->link;
    int error = listener_init(&collection->listener);
    if (error < 0 || (error = daemon_link_init(link)) < 0 ||
        (error = follower_init(&collection->follower, link->paths.state, link->private_pid > 0)) <
            0)
        return error;
    if (collection->follower.store.directory < 0)
        log_message("the daemon keeps its reports in %s, which is not here: they cannot be checked",
                    link->paths.state);
    follower_pin(&collection->follower, run->id);
    return environment_init(&run->environment, &run->options.sanitizers, collection);
}

/* With `is_owner` false, another process goes on with the folder and the daemon. */
static void tear_down(struct collection *collection, bool is_owner)
{
    follower_deinit(&collection->follower);
    if (is_owner && collection->listener.folder.size)
        file_remove_directory(AT_FDCWD, buffer_text(&collection->listener.folder));
    listener_deinit(&collection->listener);
    if (!is_owner) {
        collection->link.private_pid = 0;
        collection->link.private_directory = NULL;
    }
    daemon_link_deinit(&collection->link);
    verdict_deinit(&collection->verdict);
}

static _Noreturn void become_collector(struct run *run, int lifeline)
{
    setsid();
    prctl(PR_SET_NAME, "symd-collector");
    cleanup_close(&run->child.probe.channel);
    int status = collector_run(&run->collection, lifeline);
    tear_down(&run->collection, true);
    environment_deinit(&run->environment);
    exit(status);
}

static int execute(void *context)
{
    const struct run *run = context;
    return run->options.execute ? run->options.execute(&run->environment, run->options.context)
                                : environment_execute(&run->environment, run->options.command);
}

/* Returns the wait status that symctl is to end with, or a negative errno. */
static int supervise(struct run *run)
{
    int lifeline[2];
    pid_t daemon = run->collection.link.private_pid;
    pid_t collector = pipe2(lifeline, O_CLOEXEC) < 0 ? -1 : fork();
    if (collector == 0) {
        close(lifeline[1]);
        become_collector(run, lifeline[0]);
    }
    int error = collector < 0 ? log_error(negative_errno(), "cannot start the collector") : 0;
    struct hang_watch *hangs = &run->options.hangs;
    hang_watch_start(hangs, run->id, run->collection.link.paths.socket);
    tear_down(&run->collection, error < 0);
    if (error < 0)
        return error;
    close(lifeline[0]);
    if ((error = child_start(&run->child, execute, run)) == 0) {
        hangs->processes =
            (struct run_processes){run->child.pid, {daemon, collector, run->child.probe.pid}};
        child_supervise(&run->child, hangs);
    }
    close(lifeline[1]);
    group_probe_stop(&run->child.probe);

    int verdict = child_wait_for_helper(&run->child, collector);
    if (daemon > 0 && verdict >= 0 && WIFEXITED(verdict))
        waitpid(daemon, NULL, 0);
    if (verdict < 0 && !run->options.verdict.error_status)
        verdict = 0;
    return error < 0 ? error : run->child.wait_status ?: verdict;
}

static void make_id(struct run *run)
{
    const char *outer = getenv(ENV_RUN) ?: "";
    size_t length = strspn(outer, "0123456789abcdef.");
    char *own = run->id;
    if (length && !outer[length] && length + 2 * RUN_ID_SIZE + 2 <= RUN_ID_TEXT_SIZE)
        own = stpcpy(stpcpy(own, outer), ".");
    uint8_t id[WIRE_ID_SIZE];
    transport_make_id(id);
    hex_encode(id, RUN_ID_SIZE, own);
}

int run_command(const struct run_options *options, char id[RUN_ID_TEXT_SIZE])
{
    struct run run = {.id = id,
                      .options = *options,
                      .collection = {.listener = {.sockets = {-1, -1}, .mailbox = -1},
                                     .link.lifeline = -1,
                                     .follower.store = STORE_CLOSED},
                      .child = {.signals = -1, .probe.channel = -1}};
    make_id(&run);
    run.collection.run_id = run.id;

    int status = verdict_init(&run.collection.verdict, &run.options.verdict);
    if (status == 0 && (status = child_init(&run.child)) == 0)
        status = set_up(&run);
    if (status == 0)
        status = supervise(&run);
    else
        tear_down(&run.collection, true);
    environment_deinit(&run.environment);
    hang_watch_deinit(&run.options.hangs);
    child_deinit(&run.child);
    return status;
}

int command_run(int argc, char **argv)
{
    struct run_options options = {0};
    char id[RUN_ID_TEXT_SIZE];
    if (argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &options))
        return EXIT_CANNOT_CHECK;
    int status = run_command(&options, id);
    return status < 0 ? EXIT_CANNOT_CHECK : child_end_alike(status);
}
