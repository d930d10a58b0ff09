/* symctl run */
#include "client/cli/run/run.h"

#include <sys/prctl.h>
#include <sys/wait.h>

#include "client/cli/common/command.h"
#include "client/cli/run/blind.h"
#include "client/cli/run/child.h"
#include "lib/base/cleanup.h"
#include "lib/base/command_line.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/raw/transport.h"

struct run {
    char *id;
    struct run_options options;
    struct collection collection;
    struct environment environment;
    struct child child;
};

static const char help[] =
    "Run a command, and all that it starts, under symd. Print their reports on standard "
    "error, then a summary by bug, and exit as the command did."
    "\vIf no daemon listens, a private one runs for as long as the command. A command that "
    "fails keeps its own exit status. The status is 125 if symctl cannot start, or cannot "
    "hear or store a report that it was asked to check.\n\nExamples:\n"
    "  symctl run -- ./server --port 8080\n"
    "  symctl run --error-exitcode=1 -- ctest -j8\n"
    "  symctl run --hang-after 2m -- ctest --timeout 600\n"
    "  symctl run --quiet --baseline known-bugs.txt -- make check";

static int set_up(struct run *run)
{
    struct collection *collection = &run->collection;
    struct daemon_link *link = &collection->link;
    int error = listener_init(&collection->listener, run->options.verdict.error_status);
    if (error < 0 || (error = daemon_link_init(link)) < 0 ||
        (error = follower_init(&collection->follower, link->paths.state, link->private_pid > 0)) <
            0)
        return error;
    if (collection->follower.store.directory < 0)
        log_message("the daemon keeps its reports in %s, which is not here: they cannot be checked",
                    link->paths.state);
    follower_pin(&collection->follower, run->id);
    if ((error = environment_init(&run->environment, &run->options.sanitizers, collection)) < 0)
        return error;
    recording_start(&collection->recording, link->paths.state, run->id, run->options.command);
    return 0;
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
    recording_deinit(&collection->recording);
}

/* Closing `detached` says that the collector has left the command's process group. */
static _Noreturn void become_collector(struct run *run, int lifeline, int detached)
{
    setsid();
    prctl(PR_SET_NAME, "symd-collector");
    close(detached);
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

/* A command that fails after symctl was told to end has been cut short, as by a cancelled job. The
 * collector then gets no status, as when symctl is killed. */
static void tell_status(const struct child *child, int lifeline)
{
    uint8_t status = child_shell_status(child->wait_status);
    if (!child->was_told_to_end || status == 0)
        file_write_all(lifeline, &status, sizeof status);
}

/* A command that at once signals its own process group must not reach the collector. */
static void wait_until_closed(const int ends[2])
{
    char byte;
    close(ends[1]);
    TEMP_FAILURE_RETRY(read(ends[0], &byte, sizeof byte));
    close(ends[0]);
}

/* Returns the wait status that symctl is to end with, or a negative errno. */
static int supervise(struct run *run)
{
    int lifeline[2], detached[2] = {-1, -1};
    pid_t daemon = run->collection.link.private_pid;
    bool has_pipes = pipe2(lifeline, O_CLOEXEC) == 0 && pipe2(detached, O_CLOEXEC) == 0;
    pid_t collector = has_pipes ? fork() : -1;
    if (collector == 0) {
        close(lifeline[1]);
        close(detached[0]);
        become_collector(run, lifeline[0], detached[1]);
    }
    int error = collector < 0 ? log_error(negative_errno(), "cannot start the collector") : 0;
    struct hang_watch *hangs = &run->options.hangs;
    hang_watch_start(hangs, run->id, run->collection.link.paths.socket);
    tear_down(&run->collection, error < 0);
    if (error < 0)
        return error;
    wait_until_closed(detached);
    if ((error = child_start(&run->child, execute, run)) == 0) {
        hangs->processes =
            (struct run_processes){run->child.pid, {daemon, collector, run->child.probe.pid}};
        child_supervise(&run->child, hangs);
        tell_status(&run->child, lifeline[1]);
    }
    close(lifeline[0]);
    close(lifeline[1]);
    group_probe_stop(&run->child.probe);

    int verdict = child_wait_for_helper(&run->child, collector);
    if (daemon > 0 && verdict >= 0 && WIFEXITED(verdict))
        waitpid(daemon, NULL, 0);
    if (verdict < 0)
        blind_tell_outer_run();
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
                      .collection = {.listener = LISTENER_CLOSED,
                                     .link.lifeline = -1,
                                     .follower.store = STORE_CLOSED},
                      .child = {.signals = -1, .probe.channel = -1}};
    make_id(&run);
    run.collection.run_id = run.id;
    run.collection.linger_seconds = options->linger_seconds;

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

static void read_hang_time(const struct option_row *option, const char *value)
{
    *option->seconds = command_line_seconds(option->name, value);
    if (!*option->seconds || *option->seconds > HANG_SECONDS_MAX)
        command_line_fail("--hang-after takes from a second to a year, such as 90s or 5m");
}

static void read_command_line(struct run_options *options, int argc, char **argv)
{
    struct verdict_options *verdict = &options->verdict;
    uint64_t error_status = EXIT_FAILURE;
    bool has_error_status = false;
    const struct option_row rows[] = {
        {"defer", 0, "WHEN",
         "Let a sanitized process go on without names: auto (only where nobody can tell; the "
         "default), always (suppressions by name stop matching) or never",
         .text = &options->sanitizers.defer,
         .choices = (const char *[]){"auto", "always", "never", NULL}},
        {"keep-libraries", 0, NULL,
         "Make dlclose do nothing, so that frames in unloaded libraries have names",
         .given = &options->sanitizers.keep_libraries},
        {"error-exitcode", 0, "N", "exit with N if the command succeeded but there were reports",
         .number = &error_status, .most = UINT8_MAX, .given = &has_error_status},
        {"baseline", 0, "FILE",
         "the same, with 1 by default, but only for bugs whose signatures are not in FILE",
         .single = &verdict->baseline},
        {"linger", 0, "DURATION",
         "how long those two wait for sanitized processes that outlive the command; 10s by default",
         .seconds = &options->linger_seconds},
        {"quiet", 'q', NULL, "store the reports, but do not print them", .given = &verdict->quiet},
        {"no-summary", 0, NULL, "do not end with a summary by bug", .given = &verdict->no_summary},
        {"hang-after", 0, "DURATION",
         "report the stacks of each process that makes no progress for this long, such as 90s; it "
         "goes on",
         .seconds = &options->hangs.seconds, .read = read_hang_time},
        {0}};
    struct command_line line = {"-- COMMAND [ARGUMENT...]",
                                help,
                                rows,
                                .rest = &options->command,
                                .rest_is_command = true,
                                .missing = "name a command to run"};
    command_line_parse(&line, argc, argv);
    verdict->error_status = has_error_status || verdict->baseline ? (int)error_status : 0;
}

int command_run(int argc, char **argv)
{
    struct run_options options = {.linger_seconds = RUN_LINGER_SECONDS};
    char id[RUN_ID_TEXT_SIZE];
    read_command_line(&options, argc, argv);
    int status = run_command(&options, id);
    return status < 0 ? EXIT_CANNOT_CHECK : child_end_alike(status);
}
