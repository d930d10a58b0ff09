/* A process's way to the `symctl run` that it is under: see proto/run.h. Async-signal-safe, with
 * raw system calls. No descriptor stays open. */
#pragma once

#include "lib/raw/transport.h"
#include "proto/run.h"

enum {
    RUN_LINK_SENT = 0,
    RUN_LINK_POSTED = 1, /* in the mailbox, which the run reads only when it ends */
};

/* Whether the settings name a run. It may have ended since. */
bool run_link_exists(void);

/* Maps the run's mailbox, and holds a shared lock on it for as long as the process lives. */
void run_link_map_mailbox(void);

/* Whether the process has put itself under a seccomp filter since then. Such a filter may answer
 * the making of a socket with death. */
bool run_link_is_confined(void);

/* Whether a process that starts now, in this one's place, could reach the run. */
bool run_link_is_in_reach(void);

/* Writes a PART record for this process. */
void run_link_put_part(struct wire_writer *writer, enum run_part_kind kind, unsigned flags);

/* Sends a message that has such a record. With `by_mailbox` it does not try the sockets, so that a
 * report's parts stay in order. Returns RUN_LINK_SENT, RUN_LINK_POSTED or a negative errno. */
int run_link_send(const struct outgoing *message, bool by_mailbox);

/* Tells the run, if there is one, that it cannot capture `program`. NULL stands for this process's.
 * `file` is a descriptor of that program, or negative. */
void run_link_tell_uncaptured(enum run_uncaptured_reason reason, const char *program, int file);

/* Writes the value of ENV_RUN_STDERR for a file. */
void run_link_name_stream(const struct stat *status, char name[RUN_STREAM_NAME_SIZE]);

/* A long write to a full pipe gives way to other writers. So those who print a report take turns,
 * by a lock on the run's folder. Returns what run_link_end_turn takes. */
int run_link_take_turn(const char *folder, int stream);
void run_link_end_turn(int turn);
