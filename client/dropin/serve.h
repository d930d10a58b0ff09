/* The loop of a drop-in: one reply for each request. */
#pragma once

#include "lib/base/buffer.h"

enum {
    REQUEST_SIZE_MAX = 64 * 1024
};

/* The requests that have come after the one in hand, as arguments or as lines. */
struct upcoming {
    char **arguments;
    const char *lines, *end;
    size_t peeked;
};

/* Sets `request` to a copy of the next, and returns its text. NULL after the last, or after enough
 * to tell whether a whole index pays. */
char *serve_peek(struct upcoming *upcoming, struct buffer *request);

/* Appends the reply to `request`, which it may change. A request has no line ending. One that is
 * past the limit comes as an empty one. */
typedef void serve_reply(void *context, char *request, struct upcoming upcoming,
                         struct buffer *out);

/* Answers `arguments`, which end with NULL, or if there are none the lines of standard input.
 * Replies are written before each wait for input, and otherwise in large pieces. Logs its errors.
 */
int serve(char **arguments, serve_reply *reply, void *context);
