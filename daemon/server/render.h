/* The RENDER request: a client's own report, finished and given back as text. */
#pragma once

#include "daemon/server/connection.h"

void render_start(struct server *server, const struct request *request);
