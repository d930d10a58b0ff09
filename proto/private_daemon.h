/* How symctl starts a daemon of its own: `symd --private`. The socket is listening already, so
 * nobody waits for the start. When the lifeline closes, the daemon stores what it has and exits. */
#pragma once

#define PRIVATE_OPTION "private"
/* Added when it stands in for the service, so that its reports join the others. */
#define PRIVATE_SERVICE_OPTION "service-folders"

enum {
    PRIVATE_LIFELINE_FD = 0,
    PRIVATE_LISTENER_FD = 3,
};
