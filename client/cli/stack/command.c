/* symctl stack, and symctl core */
#include "client/cli/common/command.h"

#include <signal.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/present/present.h"
#include "client/cli/stack/walk.h"
#include "client/cli/stored/listing.h"
#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"

struct options {
    int pid; /* 0 for a core */
    const char *subject;
    bool as_json, trusts_files;
};

static const char stack_help[] =
    "Store and print the stack of every thread of a live process, which goes on."
    "\vA thread that waits for a mutex says which, and who holds it.\n\nExamples:\n"
    "  symctl stack $(pidof server)\n"
    "  symctl stack --format json 4242 | jq '.threads[] | select(.waits_for)'";

static const char core_help[] =
    "Store and print the stack of every thread in a core file."
    "\vThe program and its libraries are found at their paths, beside the core, or by "
    "build-id.\n\nExamples:\n"
    "  symctl core core.4242\n"
    "  coredumpctl dump server -o server.core && symctl core server.core";

static int walk_process(int pid, struct report *report)
{
    AUTO_SNAPSHOT struct snapshot snapshot;
    int error = snapshot_take(&snapshot, pid, report);
    if (error == -ESRCH)
        log_message("there is no process %d, or it has ended: if it left a core, use `symctl core`",
                    pid);
    return error ?: walk_snapshot(&snapshot, 0, report);
}

static int print(struct daemon_link *link, const char *id, bool as_json)
{
    struct store store;
    AUTO_BUFFER struct buffer out = {0};
    int error = daemon_link_wait(link, WIRE_SELECT_ID, id);
    if (error < 0)
        return error;
    /* Nothing here is a test to run again, and finding that out would read all the JSON. */
    struct presentation how = present_default(STDOUT_FILENO);
    how.with_cause = false;
    if ((error = store_init(&store, link->paths.state, false)) == 0)
        error =
            as_json ? present_stored_json(&out, &store, id) : present_stored(&out, &store, id, how);
    store_deinit(&store);
    fputs(buffer_text(&out), stdout);
    fflush(stdout);
    return error;
}

static int run(struct options options)
{
    AUTO_REPORT struct report report = report_empty();
    struct daemon_link link;
    /* Were SIGCHLD ignored, the walker would leave no status. */
    signal(SIGCHLD, SIG_DFL);
    if (daemon_link_init(&link) < 0)
        return EXIT_FAILURE;
    int result = options.pid ? walk_process(options.pid, &report)
                             : walk_core(options.subject, options.trusts_files, &report);
    report.run = getenv(ENV_RUN) ?: "";
    char id[REPORT_ID_TEXT_SIZE];
    if (result == 0 && (result = daemon_link_submit(&link, &report)) == 0)
        result = print(&link, hex_encode(report.id, WIRE_ID_SIZE, id), options.as_json);
    daemon_link_deinit(&link);
    return result == 0 ? EXIT_SUCCESS : result > 0 ? EXIT_NO_DAEMON : EXIT_FAILURE;
}

static struct option_row format_option(bool *as_json)
{
    struct option_row row = listing_format_option(as_json);
    row.help = "text (the default) or json";
    return row;
}

int command_stack(int argc, char **argv)
{
    struct options options = {.subject = ""};
    const struct option_row rows[] = {format_option(&options.as_json), {0}};
    struct command_line line = {"PID", stack_help, rows, .operands = {&options.subject},
                                .missing = "give the id of a process"};
    command_line_parse(&line, argc, argv);
    char *end;
    long pid = strtol(options.subject, &end, 10);
    if (*end || pid <= 0 || pid > INT_MAX)
        command_line_fail("'%s' is not the id of a process: `pidof` finds one", options.subject);
    options.pid = (int)pid;
    return run(options);
}

int command_core(int argc, char **argv)
{
    struct options options = {0};
    const struct option_row rows[] = {
        format_option(&options.as_json),
        {"trust-files", 0, NULL,
         "where the core has no build-id for a module, take the names of the file at its path",
         .given = &options.trusts_files},
        {0}};
    struct command_line line = {"FILE", core_help, rows, .operands = {&options.subject},
                                .missing = "name a core file"};
    command_line_parse(&line, argc, argv);
    return run(options);
}
