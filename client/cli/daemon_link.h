/* symctl's way to a daemon: the one that listens, or else a private one that ends with the link. */
#pragma once

#include <sys/types.h>

#include "daemon/base/paths.h"
#include "daemon/report/report.h"

struct daemon_link {
    struct paths paths; /* `socket` and `state` are those of the daemon in use */
    pid_t private_pid;  /* 0 if the daemon is not ours */
    int lifeline;       /* the private daemon finishes its work and exits when this closes */
    const char *private_directory;
    bool unresponsive; /* it missed a deadline, so later reports go straight to the spool */
};

/* All of these log their errors. */

int daemon_link_init(struct daemon_link *link);

/* Waits for a private daemon to store what it has, and to exit. */
void daemon_link_deinit(struct daemon_link *link);

/* Gives the raw report a new id and submits it, with its modules' descriptors. Returns 0 once it is
 * acknowledged, or 1 if it went to the spool. */
int daemon_link_submit(struct daemon_link *link, struct report *report);

/* Waits until the selected reports, spooled ones too, are stored. */
int daemon_link_wait(struct daemon_link *link, enum wire_selector_kind kind, const char *value);

/* How many reports wait for a daemon: those in the spools and, if none listens, in the journal. */
size_t daemon_link_count_waiting(const struct paths *paths);
