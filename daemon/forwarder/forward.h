/* Forwarding one store: when to send, when to wait, and when to give up. */
#pragma once

#include "daemon/forwarder/sentry.h"

/* Sends the reports of the store that symctl would read. With `follows` it never gives up, and ends
 * when it is asked to stop. Logs its errors, and returns the exit status. */
int forward_store(struct sentry *sentry, bool follows);
