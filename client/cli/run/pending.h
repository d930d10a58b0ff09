/* The reports that a run has received and has not seen in the store yet. Each is put together from
 * its parts, submitted, and kept, so that it can be submitted again or printed if the daemon loses
 * it.
 */
#pragma once

#include <sys/queue.h>

#include "client/cli/common/daemon_link.h"
#include "client/cli/run/listener.h"
#include "lib/base/table.h"

struct pending {
    struct daemon_link *link;
    const char *run, *folder;
    bool is_quiet;
    TAILQ_HEAD(pending_list, pending_report) growing, submitted;
    struct table by_id;
    size_t descriptors, descriptors_max, kept_bytes;
    size_t lost; /* how many were logged as not stored */
};

/* Raises this process's limit on descriptors. */
void pending_init(struct pending *pending, struct daemon_link *link, const char *run,
                  const char *folder, bool is_quiet);
void pending_deinit(struct pending *pending);

void pending_take(struct pending *pending, const struct run_message *message);

/* Submits the reports that are whole and have had no addition for a moment, or with `all` every
 * one. Returns the milliseconds until the next is due, or -1. */
int pending_submit_due(struct pending *pending, bool all);

/* Whether a process that is still alive is in the middle of a report. */
bool pending_expects_more(const struct pending *pending);

/* The store has taken the report with this id, in hex. It is printed from the copy unless
 * `is_printed`. False if there is no copy. */
bool pending_is_stored(struct pending *pending, const char *id, bool is_printed);

/* Whether the report with this id, in hex, is on the run's stderr already. */
bool pending_was_shown(const char *id);

void pending_submit_again(struct pending *pending);

/* Prints those that are left, and says that they are not stored. */
void pending_give_up(struct pending *pending);
