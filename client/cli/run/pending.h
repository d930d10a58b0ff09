/* The reports that a run has found and has not seen in the store yet. Each is submitted, and kept,
 * so that it can be submitted again or printed if the daemon loses it. */
#pragma once

#include "client/cli/run/finding.h"
#include "lib/base/table.h"

struct pending {
    void (*submit)(void *context, struct report *report);
    void (*print)(struct bytes text);
    void *context;
    bool is_quiet;
    struct finding_list reports;
    struct table by_id;
    size_t kept_bytes;
    size_t lost; /* how many were logged as not stored */
};

/* Call it after setting the first four fields, with the rest zero. */
void pending_init(struct pending *pending);

/* Takes over a FINDING_REPORT or a FINDING_TEXT. */
void pending_take(struct pending *pending, struct finding *finding);

/* The report with this id, in hex, or NULL. */
struct finding *pending_find(const struct pending *pending, const char *id);

/* The store has taken that report. It is printed from the copy unless `is_printed`, and freed. */
void pending_settle(struct pending *pending, struct finding *finding, bool is_printed);

void pending_submit_again(struct pending *pending);

/* Prints those that are left, says that they are not stored and `why`, and frees all. */
void pending_give_up(struct pending *pending, const char *why);
