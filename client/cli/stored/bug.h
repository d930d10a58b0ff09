/* What only a bug's reports tell, and the catalog does not: how grave it is, where in the checkout
 * it is, and how to get it again. */
#pragma once

#include "client/cli/stored/checkout.h"
#include "client/cli/stored/grouping.h"

/* Sets each group's gravity and location from its latest report, and finishes the grouping again.
 * With NULL for `checkout`, it is the one around the current folder. A report that cannot be read
 * is passed over in silence, since the command that shows it will say so. */
int bugs_examine(struct grouping *grouping, const struct store *store, struct checkout *checkout);

/* Loads the report whose test, input and command stand for the bug, if that is not its latest: the
 * one with the smallest input. Returns whether it has done so. */
bool bug_load_cause(const struct group *group, const struct store *store, struct report *cause);

/* Appends the command that runs the bug again on its smallest input. */
void bug_add_command(const struct group *group, const struct store *store,
                     const struct report *latest, struct buffer *out);
