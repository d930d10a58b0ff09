/* STATUS requests. symctl(1) lists the keys. */
#pragma once

#include "daemon/server/connection.h"

void status_reply(struct server *server, const struct request *request);

/* The service's servers come and go, so each hands its counts of reports on to the next. Saving
 * does nothing unless they were loaded. */
void status_load_counts(struct server *server);
void status_save_counts(struct server *server);
