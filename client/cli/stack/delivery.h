/* Storing a walked report and printing it. A crash counts once, however often its core is read, and
 * also if the crash handler has reported it. */
#pragma once

#include "client/cli/common/daemon_link.h"

/* Logs its errors. Returns 1 if the report went to the spool, and nothing was printed. */
int delivery_store_and_print(struct daemon_link *link, struct report *report, bool as_json);
