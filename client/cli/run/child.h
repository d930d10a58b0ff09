/* The command that `symctl run` runs: symctl stands in for it towards whoever sends signals and
 * whoever waits. */
#pragma once

#include <signal.h>
#include <stdbool.h>

struct child {
    pid_t pid;
    int signals; /* readable when child_handle_signals has something to do */
    bool ended;
    int wait_status;
    sigset_t original_mask;
    struct sigaction original_child_action;
};

/* Takes over this process's signals. It comes before any other child is started. */
int child_init(struct child *child);

/* Runs the command with this process's environment. One that cannot be run ends with 126 or 127,
 * as in a shell. Logs its errors. */
int child_start(struct child *child, char **command);

/* Passes signals on, and notices the child's end. From then on, signals act on symctl again. */
void child_handle_signals(struct child *child);

/* Returns the child's exit status, or dies of the signal that it died of. */
int child_end_alike(const struct child *child);
