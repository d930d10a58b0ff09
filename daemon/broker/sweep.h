/* Starting servers for work that no client brings: spooled reports, journals that were left
 * behind, and reports past their age. Only names, owners and times of folders are looked at. */
#pragma once

#include <dirent.h>
#include <ev.h>
#include <stdbool.h>

struct broker;

/* A pass reads the state folder, if it is for everyone, and then the spool. */
struct sweep {
    ev_timer step;
    DIR *folder; /* NULL between passes */
    bool in_spool, has_candidate, everyone_is_due;
    uid_t candidate;
    double began, changes_since, everyone_began;
};

/* The first pass is for everyone, as is one a day. */
void sweep_start(struct broker *broker);
void sweep_stop(struct broker *broker);

/* Makes the next pass one for everyone, and soon. */
void sweep_visit_everyone(struct broker *broker);
