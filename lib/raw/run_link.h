/* A process's way to the `symctl run` that it is under: see proto/run.h. Async-signal-safe. No
 * descriptor stays open. */
#pragma once

#include <sys/stat.h>

#include "lib/raw/mailbox.h"
#include "lib/raw/transport.h"

/* NULL until run_link_open has found it. The run may have ended since. */
extern struct run_mailbox *run_mailbox;

/* Tells this program from the others of the run. */
extern uint32_t run_program_number;

/* Maps the mailbox of the run that the settings name, if there is one. The process holds a shared
 * lock on it for as long as it lives. */
void run_link_open(void);

/* Whether a program that starts now, in this one's place, could do so too. */
bool run_link_is_in_reach(void);

/* Posts a SUBMIT message, adds `part` with this process's pid, and lends
 * the message's descriptors. It waits for the run if there are any, or with `waits`. False if the
 * message is not in the mailbox. */
bool run_link_send(struct run_part part, const struct outgoing *message, bool waits);

/* Tells the run that it may miss a finding of `program`, for which NULL stands for this process's.
 * `file` is a descriptor of that program, or negative. False if no run was told. */
bool run_link_tell_blind(enum run_blind_reason reason, const char *program, int file);

/* Writes the value of ENV_RUN_STDERR for a file. */
void run_link_name_stream(const struct stat *status, char name[RUN_STREAM_NAME_SIZE]);
