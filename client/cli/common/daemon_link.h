/* symctl's way to a daemon: the one that listens, or else a private one that ends with the link. */
#pragma once

#include <sys/types.h>

#include "lib/base/paths.h"
#include "lib/report/report.h"

struct daemon_link {
    struct paths paths; /* `socket` and `state` are those of the daemon in use */
    pid_t private_pid;  /* 0 if the daemon is not ours */
    int lifeline;       /* the private daemon finishes its work and exits when this closes */
    const char *private_directory;
    int nameless_socket;  /* 0, or the only way to a private daemon */
    bool unresponsive;    /* it missed a deadline, so later reports go straight to the spool */
    bool replaces_daemon; /* one that has died gets a private one in its place */
    bool submits_many;    /* one after another, so that none should wait for the disk */
    unsigned replacements;
    const char *last_failure; /* why the daemon last did not take or store a report, or NULL */
};

/* All of these log their errors. */

int daemon_link_init(struct daemon_link *link);

/* The same, for a link that no other process uses. A private daemon's socket then has no name, so
 * nothing is left of it however this process ends. */
int daemon_link_init_nameless(struct daemon_link *link);

/* Waits for a private daemon to store what it has, and to exit. */
void daemon_link_deinit(struct daemon_link *link);

/* Opens at most `limit` of the modules that have no descriptor, if their files are still the same.
 */
void daemon_link_open_modules(struct report *report, size_t limit);

/* Gives the raw report an id unless it has one, and submits it with its modules' descriptors.
 * Returns 0 once it is acknowledged, or 1 if it went to the spool. */
int daemon_link_submit(struct daemon_link *link, struct report *report);

/* Waits until the selected reports, spooled ones too, are stored. */
int daemon_link_wait(struct daemon_link *link, enum wire_selector_kind kind, const char *value);
/* The same, but it logs nothing. */
int daemon_link_try_to_wait(struct daemon_link *link, enum wire_selector_kind kind,
                            const char *value);

/* A request that the daemon answers when it has stored another report. */
struct daemon_watch {
    int connection; /* readable then, or when the daemon has died; -1 if there is no request */
    char position[24];
    unsigned failures; /* in a row */
};

/* Makes the request unless it is made. A daemon that has died is replaced if it was private, or if
 * it `has_reports` to store. */
void daemon_link_watch(struct daemon_link *link, struct daemon_watch *watch, bool has_reports);

/* Takes the reply. */
void daemon_watch_read(struct daemon_watch *watch);

/* How many reports wait for a daemon: those in the spools and, if none listens, in the journal. */
size_t daemon_link_count_waiting(const struct paths *paths);
