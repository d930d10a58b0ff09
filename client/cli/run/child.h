/* The command that `symctl run` runs: symctl stands in for it towards whoever sends signals and
 * whoever waits. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "client/cli/run/group_probe.h"
#include "client/cli/run/hangs.h"

struct child {
    pid_t pid;
    int signals; /* a signalfd */
    struct group_probe probe;
    int wait_status;
    bool was_told_to_end; /* symctl has had a signal such as SIGTERM */
    sigset_t original_mask;
    struct sigaction original_child_action;
};

/* Takes over this process's signals. It comes before any other child is started. Logs its errors.
 */
int child_init(struct child *child);
void child_deinit(struct child *child);

/* Forks, and calls `execute` in the child, with the signals as symctl got them. That returns only a
 * negative errno, for which the child ends with 126 or 127, as in a shell. Logs its errors. */
int child_start(struct child *child, int (*execute)(void *context), void *context);

/* Passes signals on until the child has ended. */
void child_supervise(struct child *child, struct hang_watch *hangs);

/* Then waits for another child of symctl, and gives its wait status, or -ECHILD, which is logged,
 * if it was killed. The wait is cut short if a signal such as SIGTERM comes now, or if one came
 * earlier and stderr is blocked. The status is then that of a death by that signal. */
int child_wait_for_helper(struct child *child, pid_t helper);

/* What a shell makes of a wait status. */
uint8_t child_shell_status(int wait_status);

/* Returns the exit status in a wait status, or dies of its signal. */
int child_end_alike(int wait_status);
