/* A process's way to the `symctl run` that it is under: see proto/run.h. Async-signal-safe. No
 * descriptor stays open. */
#pragma once

#include <sys/stat.h>

#include "lib/raw/mailbox.h"
#include "lib/raw/transport.h"

/* NULL until run_link_open has found it. The run may have ended since. */
extern struct run_mailbox *run_mailbox;

/* Maps the mailbox of the run that the settings name, if there is one. The process holds a shared
 * lock on it for as long as it lives. */
void run_link_open(void);

/* Whether a program that starts now, in this one's place, could do so too. */
bool run_link_is_in_reach(void);

/* Posts a SUBMIT message, adds `part` with this process's pid, and lends the message's descriptors,
 * which must stay open until the run has taken it. Returns as mailbox_post does. */
uint64_t run_link_post(struct run_part part, const struct outgoing *message);

/* The same, but it wakes the run, and waits for it if it lends any. False if nothing was posted. */
bool run_link_send(struct run_part part, const struct outgoing *message);

/* Tells the run that it may miss a finding of `program`, for which NULL stands for this process's.
 * `file` is a descriptor of that program, or negative. False if no run was told. */
bool run_link_tell_blind(enum run_blind_reason reason, const char *program, int file);

/* Writes the value of ENV_RUN_STDERR for a file. */
void run_link_name_stream(const struct stat *status, char name[RUN_STREAM_NAME_SIZE]);
