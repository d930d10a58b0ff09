/* symctl's requests to a daemon. Nothing here logs: the caller knows what a failure means. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/json.h"
#include "proto/wire.h"

/* Each returns a wire_result, with the daemon's words in `text`, or a negative errno if no reply
 * came within the clients' deadline. */

int request_send(const char *socket, struct bytes message, const int *fds, size_t fd_count,
                 struct buffer *text);

/* Waits for as long as the daemon shows that it is alive. */
int request_wait(const char *socket, enum wire_selector_kind kind, const char *value,
                 struct buffer *text);

/* Returns 0 and the status, or a negative errno: -EACCES or -EBUSY for a refusal. */
int request_status(const char *socket, json_t **status);
