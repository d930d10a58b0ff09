/* symctl stack, and symctl core */
#include "client/cli/common/command.h"

#include <signal.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/common/options.h"
#include "client/cli/stack/walk.h"
#include "client/cli/triage/present.h"
#include "lib/base/cleanup.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"

enum {
    OPTION_TRUST_FILES = 256
};

struct options {
    bool is_live, as_json, trusts_files;
    const char *subject;
    int pid;
};

#define FORMAT_OPTION {"format", 'f', "FORMAT", 0, "text (the default) or json", 0}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct options *options = state->input;
    if (key == 'f')
        options->as_json =
            option_choose(state, "format", argument, (const char *[]){"text", "json", NULL});
    else if (key == OPTION_TRUST_FILES)
        options->trusts_files = true;
    else if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, options->is_live ? "give the id of a process" : "name a core file");
    else if (key == ARGP_KEY_ARG && !options->subject)
        options->subject = argument;
    else
        return ARGP_ERR_UNKNOWN;
    if (key == ARGP_KEY_ARG && options->is_live) {
        char *end;
        long pid = strtol(argument, &end, 10);
        if (*end || pid <= 0 || pid > INT_MAX)
            argp_error(state, "'%s' is not the id of a process: `pidof` finds one", argument);
        options->pid = (int)pid;
    }
    return 0;
}

static const struct argp stack_parser = {
    .options = (const struct argp_option[]){FORMAT_OPTION, {0}},
    .parser = parse_option,
    .args_doc = "PID",
    .doc = "Store and print the stack of every thread of a live process, which goes on."
           "\vA thread that waits for a mutex says which, and who holds it.\n\nExamples:\n"
           "  symctl stack $(pidof server)\n"
           "  symctl stack --format json 4242 | jq '.threads[] | select(.waits_for)'",
};

static const struct argp core_parser = {
    .options =
        (const struct argp_option[]){
            FORMAT_OPTION,
            {"trust-files", OPTION_TRUST_FILES, NULL, 0,
             "where the core has no build-id for a module, take the names of the file at its path",
             0},
            {0}},
    .parser = parse_option,
    .args_doc = "FILE",
    .doc = "Store and print the stack of every thread in a core file."
           "\vThe program and its libraries are found at their paths, beside the core, or by "
           "build-id.\n\nExamples:\n"
           "  symctl core core.4242\n"
           "  coredumpctl dump server -o server.core && symctl core server.core",
};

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

static int run(const struct argp *parser, int argc, char **argv)
{
    struct options options = {.is_live = parser == &stack_parser};
    AUTO_REPORT struct report report;
    report_init(&report);
    struct daemon_link link;
    /* Were SIGCHLD ignored, the walker would leave no status. */
    signal(SIGCHLD, SIG_DFL);
    if (argp_parse(parser, argc, argv, 0, NULL, &options) || daemon_link_init(&link) < 0)
        return EXIT_FAILURE;
    int result = options.is_live ? walk_process(options.pid, &report)
                                 : walk_core(options.subject, options.trusts_files, &report);
    report.run = getenv(ENV_RUN) ?: "";
    char id[REPORT_ID_TEXT_SIZE];
    if (result == 0 && (result = daemon_link_submit(&link, &report)) == 0)
        result = print(&link, hex_encode(report.id, WIRE_ID_SIZE, id), options.as_json);
    daemon_link_deinit(&link);
    return result == 0 ? EXIT_SUCCESS : result > 0 ? EXIT_NO_DAEMON : EXIT_FAILURE;
}

int command_stack(int argc, char **argv)
{
    return run(&stack_parser, argc, argv);
}

int command_core(int argc, char **argv)
{
    return run(&core_parser, argc, argv);
}
