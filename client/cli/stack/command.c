/* symctl stack, and symctl core */
#include "client/cli/common/command.h"

#include <signal.h>
#include <stdlib.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/stack/delivery.h"
#include "client/cli/stack/walk.h"
#include "client/cli/stored/listing.h"
#include "lib/base/log.h"

struct options {
    int pid; /* 0 for a core */
    const char *subject;
    bool as_json;
    struct core_options core;
};

static const char stack_help[] =
    "Store and print the stack of every thread of a live process, which goes on."
    "\vA thread that waits for a mutex says which, and who holds it.\n\nExamples:\n"
    "  symctl stack $(pidof server)\n"
    "  symctl stack --format json 4242 | jq '.threads[] | select(.waits_for)'";

static const char core_help[] =
    "Store and print the stack of every thread in a core file."
    "\vIt may be compressed, and - is standard input. The program and its libraries are found "
    "under --sysroot, at their paths, beside the core, or by "
    "build-id.\n\nExamples:\n"
    "  symctl core core.4242\n"
    "  symctl core --sysroot /srv/image core.4242.zst\n"
    "  coredumpctl dump server | symctl core -";

static int walk_process(int pid, struct report *report)
{
    AUTO_SNAPSHOT struct snapshot snapshot;
    int error = snapshot_take(&snapshot, pid, report);
    if (error == -ESRCH)
        log_message("there is no process %d, or it has ended: if it left a core, use `symctl core`",
                    pid);
    snapshot.may_download = true;
    return error ?: walk_snapshot(&snapshot, 0, report);
}

static int run(struct options options)
{
    AUTO_REPORT struct report report = report_empty();
    struct daemon_link link;
    /* Were SIGCHLD ignored, the walker would leave no status. */
    signal(SIGCHLD, SIG_DFL);
    if (daemon_link_init_nameless(&link) < 0)
        return EXIT_FAILURE;
    int result = options.pid ? walk_process(options.pid, &report)
                             : walk_core(options.subject, options.core, &report);
    report.run = getenv(ENV_RUN) ?: "";
    if (result == 0)
        result = delivery_store_and_print(&link, &report, options.as_json);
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
         .given = &options.core.trusts_files},
        {"sysroot", 0, "DIR", "look for the program, its libraries and their debug files under DIR",
         .single = &options.core.sysroot},
        {0}};
    struct command_line line = {"FILE", core_help, rows, .operands = {&options.subject},
                                .missing = "name a core file, or - for standard input"};
    command_line_parse(&line, argc, argv);
    return run(options);
}
