/* In release 0.1, runtimes wrote their reports to logs in a run's folder under the state directory.
 * A run that was killed, or whose children outlived it, left that folder for the next one. */
#pragma once

#include "client/cli/common/daemon_link.h"

/* Submits what is in such folders, and removes those that no process uses any more. */
void leftovers_submit(struct daemon_link *link);
