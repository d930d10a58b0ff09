/* Tells a signal that was sent to symctl's process group from one that was sent to symctl alone.
 *
 * Nothing in a signal shows that. So an idle child stays in the group with all signals blocked, and
 * is asked whether it has had the same one. The kernel signals a group's youngest member first. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct witness {
    pid_t pid;
    int channel;
};

/* The caller has blocked the signals. Logs its errors. */
int witness_start(struct witness *witness);
void witness_stop(struct witness *witness);

/* Whether the witness has had this signal too. Each is told once. */
bool witness_has_had(struct witness *witness, int number);
