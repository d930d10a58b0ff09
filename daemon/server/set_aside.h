/* What cannot become a report is kept for the user to look at. */
#pragma once

#include "daemon/server/state.h"

/* Logs why. After 0 the bytes are on the disk, so their other copy can go. */
int set_aside_bytes(struct server *server, struct bytes bytes, const char *why);
