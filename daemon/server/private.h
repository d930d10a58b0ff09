/* How symctl starts a daemon of its own: `symd --private`. The socket is listening already, so
 * nobody waits for the start. When the lifeline closes, the daemon stores what it has and exits. */
#pragma once

#define PRIVATE_OPTION "private"

enum {
    PRIVATE_LIFELINE_FD = 0,
    PRIVATE_LISTENER_FD = 3,
};
