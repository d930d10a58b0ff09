/* The requests that are answered from modules' indexes, and may have to wait for them. */
#pragma once

#include "daemon/server/connection.h"

/* Takes a LOOKUP, by which a sanitizer's hook gets names when it cannot defer, or a RENDER, by
 * which a client gets its own report back as finished text. */
void lookup_start(struct server *server, const struct request *request);
