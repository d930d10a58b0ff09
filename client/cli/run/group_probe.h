/* Tells a signal that was sent to symctl's process group from one that was sent to symctl alone.
 *
 * Nothing in a signal shows that. So an idle child stays in the group with all signals blocked, and
 * is asked whether it has had the same one. The kernel signals a group's youngest member first. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_probe {
    pid_t pid;
    int channel;
};

/* The caller has blocked the signals. Logs its errors. */
int group_probe_start(struct group_probe *probe);
void group_probe_stop(struct group_probe *probe);

/* Whether the probe has had this signal too. Each is told once. */
bool group_probe_received(struct group_probe *probe, int number);
