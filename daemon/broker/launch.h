/* Starting a uid's server. */
#pragma once

#include <sys/types.h>

struct broker;

/* Returns the server's pid. All that can wait on a disk, on the user database or on the user
 * happens in the child, which exits with status 1 if it fails. */
pid_t launch_server(struct broker *broker, uid_t uid, int channel);
