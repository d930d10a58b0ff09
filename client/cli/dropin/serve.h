/* The loop of a drop-in: one reply for each request. */
#pragma once

#include "daemon/base/buffer.h"

enum {
    REQUEST_SIZE_MAX = 64 * 1024
};

#define NOT_AN_ADDRESS "error: '%s' is not an address, and symbols cannot be looked up by name"

/* Appends the reply to `request`, which it may change. A request has no line ending. One that is
 * past the limit comes as an empty one. */
typedef void serve_reply(void *context, char *request, struct buffer *out);

/* Answers `arguments`, which end with NULL, or if there are none the lines of standard input.
 * Replies are written before each wait for input, and otherwise in large pieces. Logs its errors.
 */
int serve(char **arguments, serve_reply *reply, void *context);
