/* symctl's sub-commands. Each lives in a file of its own and is listed in main.c. */
#pragma once

#include <argp.h>

#include "lib/base/command_line.h"

enum {
    EXIT_NO_DAEMON = 3,
};

/* Each takes its own arguments, with "symctl NAME" in argv[0] for its messages, and returns the
 * exit status. main() checks that standard output was written. */
int command_run(int argc, char **argv);
int command_stack(int argc, char **argv);
int command_core(int argc, char **argv);
int command_catch(int argc, char **argv);
int command_status(int argc, char **argv);
int command_list(int argc, char **argv);
int command_show(int argc, char **argv);
int command_groups(int argc, char **argv);
int command_runs(int argc, char **argv);
int command_gate(int argc, char **argv);
int command_baseline(int argc, char **argv);
int command_watch(int argc, char **argv);
int command_export(int argc, char **argv);
int command_import(int argc, char **argv);
int command_resolve(int argc, char **argv);
int command_forward(int argc, char **argv);
int command_triage(int argc, char **argv);
int command_prune(int argc, char **argv);
int command_submit(int argc, char **argv);
int command_filter(int argc, char **argv);
int command_lookup(int argc, char **argv);
int command_explain(int argc, char **argv);
int command_index(int argc, char **argv);
