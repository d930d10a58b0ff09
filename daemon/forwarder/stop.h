/* SIGTERM and SIGINT only ask the forwarder to stop, so that it can still hear the answer to an
 * event that is on its way, and need not send that again. */
#pragma once

#include <stdint.h>

void stop_listen(void);

/* When it was asked, by clock_monotonic, or 0. */
uint64_t stop_asked_at(void);

/* Sleeps for that many microseconds, but at most for half a second, or until a signal comes. */
void stop_pause(uint64_t microseconds);
