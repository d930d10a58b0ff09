/* STATUS requests. docs/operation.md lists the keys. */
#pragma once

#include "daemon/server/connection.h"

void status_reply(struct server *server, const struct request *request);
