/* Which reports the server takes. */
#pragma once

#include "daemon/server/connection.h"

/* Handles a SUBMIT request. A report that is new, and for which there is room, goes into the
 * pipeline. One that is known is acknowledged again, and any other is refused with the reason. */
void admission_submit(struct server *server, const struct request *request);
