/* symctl: finds the sub-command and runs it. */
#include <fcntl.h>
#include <stdio.h>

#include "client/cli/catch/caught.h"
#include "client/cli/common/command.h"
#include "client/cli/stack/crashed.h"
#include "client/cli/users.h"
#include "lib/base/buffer.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/secrets.h"
#include "lib/config/settings.h"
#include "lib/raw/crashed.h"
#include "proto/catcher.h"
#include "proto/places.h"

static const struct command commands[] = {
    {"run", command_run, USERS_NONE, "run a command under symd, and print its reports"},
    {"stack", command_stack, USERS_NONE, "show every thread of a live process"},
    {"core", command_core, USERS_NONE, "show every thread in a core file"},
    {"catch", command_catch, USERS_NONE, "have the kernel hand every crash to symd"},
    {"status", command_status, USERS_ALL, "show the daemon's health, queue, cache and counters"},
    {"list", command_list, USERS_ALL, "list the reports, oldest first"},
    {"show", command_show, USERS_ANY, "show one report"},
    {"groups", command_groups, USERS_ALL, "list the bugs: one row for all reports of each"},
    {"runs", command_runs, USERS_ALL, "list the runs, clean ones too"},
    {"gate", command_gate, USERS_ONE, "give one verdict on the runs and their bugs"},
    {"baseline", command_baseline, USERS_NONE, "bring a file of known bugs up to date"},
    {"watch", command_watch, USERS_ONE, "follow new reports"},
    {"export", command_export, USERS_ONE,
     "write bugs as annotations, Markdown, HTML, SARIF or JUnit XML"},
    {"import", command_import, USERS_NONE, "take in the reports of other stores, or of exports"},
    {"resolve", command_resolve, USERS_ONE, "give names to stored reports that lack them"},
    {"forward", command_forward, USERS_NONE, "send the reports to Sentry"},
    {"triage", command_triage, USERS_NONE,
     "run a command on a folder of inputs, and sum up by bug"},
    {"prune", command_prune, USERS_ONE, "remove reports and cached indexes"},
    {"submit", command_submit, USERS_NONE, "push a raw report in JSON"},
    {"filter", command_filter, USERS_NONE, "symbolize a raw sanitizer log or symbolizer markup"},
    {"lookup", command_lookup, USERS_NONE, "symbolize addresses in a module by hand"},
    {"explain", command_explain, USERS_NONE, "say where debug info for a module was looked for"},
    {"index", command_index, USERS_NONE, "put modules in the cache ahead of need"},
};

struct choice {
    const struct command *command;
    int position;
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct choice *choice = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_state_help(state, stderr, ARGP_HELP_SHORT_USAGE | ARGP_HELP_DOC | ARGP_HELP_EXIT_ERR);
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        if (strcmp(commands[i].name, argument) == 0)
            choice->command = &commands[i];
    if (!choice->command)
        argp_error(state, "there is no command '%s'", argument);
    choice->position = state->next - 1;
    state->next = state->argc;
    return 0;
}

static void describe(struct buffer *help)
{
    buffer_add_text(help, "Run programs under symd, and read their reports.\vCommands:\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        buffer_printf(help, "  %-9s%s\n", commands[i].name, commands[i].summary);
    buffer_add_text(help, "\n" USERS_HELP "\n\nExamples:\n"
                          "  symctl run -- ctest -j8\n"
                          "  symctl groups\n"
                          "  symctl show --help");
}

static bool choose_command(int argc, char **argv, struct choice *choice)
{
    AUTO_BUFFER struct buffer help = {0};
    describe(&help);
    struct argp parser = {
        .parser = parse_option, .args_doc = "COMMAND [ARGUMENT...]", .doc = buffer_text(&help)};
    return argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, choice) == 0 && choice->command;
}

int main(int argc, char **argv)
{
    /* The stand-ins fail like closed descriptors, and are closed in any program that this runs. */
    if (!file_reserve_standard_streams("/", O_PATH | O_CLOEXEC))
        return EXIT_FAILURE;
    if (argc == 2 && strcmp(argv[1], CRASHED_OPTION) == 0)
        return crashed_add_threads();
    if (argc == 2 && strcmp(argv[1], CAUGHT_OPTION) == 0)
        return caught_report();
    argp_program_version = "symctl (symd) " SYMD_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    struct choice choice = {0};
    if (!choose_command(argc, argv, &choice))
        return EXIT_USAGE;

    secrets_defer_patterns(settings_load_secrets);
    char name[32];
    snprintf(name, sizeof name, "symctl %s", choice.command->name);
    argv[choice.position] = name;
    int status = users_run(choice.command, argc - choice.position, argv + choice.position);
    if (fflush(stdout) == EOF || ferror(stdout)) {
        log_error(negative_errno(), "cannot write to standard output");
        return status ? status : EXIT_FAILURE;
    }
    return status;
}
