/* LOOKUP requests, by which a sanitizer's hook gets names when it cannot defer. */
#pragma once

#include "daemon/server/connection.h"

void lookup_start(struct server *server, const struct request *request);
