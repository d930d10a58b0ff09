/* The reports that a run has heard and has not seen in the store yet. Each is put together from its
 * parts, submitted, and kept, so that it can be submitted again or printed if the daemon loses it.
 */
#pragma once

#include <sys/queue.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/run/listener.h"
#include "lib/base/table.h"

struct heard {
    struct daemon_link *link;
    const char *run, *folder;
    bool is_quiet;
    TAILQ_HEAD(heard_list, heard_report) growing, submitted;
    struct table by_id;
    size_t descriptors, descriptors_max, kept_bytes;
    size_t lost; /* how many were logged as not stored */
};

/* Raises this process's limit on descriptors. */
void heard_init(struct heard *heard, struct daemon_link *link, const char *run, const char *folder,
                bool is_quiet);
void heard_deinit(struct heard *heard);

void heard_take(struct heard *heard, const struct run_message *message);

/* Submits the reports that are whole and have had no addition for a moment, or with `all` every
 * one. Returns the milliseconds until the next is due, or -1. */
int heard_submit_due(struct heard *heard, bool all);

/* Whether a process that is still alive is in the middle of a report. */
bool heard_expects_more(const struct heard *heard);

/* The store has the report with this id, in hex. It is printed from the copy unless `is_printed`.
 */
void heard_is_stored(struct heard *heard, const char *id, bool is_printed);

/* Whether the report with this id, in hex, is on the run's stderr already. */
bool heard_was_shown(const char *id);

void heard_submit_again(struct heard *heard);

/* Prints those that are left, and says that they are not stored. */
void heard_give_up(struct heard *heard);
