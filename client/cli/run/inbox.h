/* The run's end of the mailbox in proto/run.h, for the one thread that reads it. Any process of the
 * run can have scribbled on it, so nothing there is trusted. */
#pragma once

#include "lib/base/buffer.h"
#include "proto/run.h"

enum {
    /* A writer that takes longer to copy its message has been killed or stopped. */
    INBOX_WRITER_MS = 2000
};

/* All zero, but for `mailbox`, is the start. */
struct inbox {
    struct run_mailbox *mailbox;
    uint64_t position;    /* of the end of the last message that was given or passed over */
    uint64_t waits_since; /* for the next one to be whole; 0 if it does not */
    size_t passed_over;
};

/* Has the kernel mark the mailbox when the calling thread ends, in whatever way. */
void inbox_claim(struct inbox *inbox);

/* Replaces `message` with a copy of the next one. False if that is not whole yet, or if there is
 * none. `now_ms` is never 0. */
bool inbox_next(struct inbox *inbox, uint64_t now_ms, struct buffer *message);

/* Lets the writer of the last message go on. `reply` is empty unless that was a LOOKUP. */
void inbox_acknowledge(struct inbox *inbox, struct bytes reply);

/* Sleeps until there may be a message or `*is_wanted` is set, or for `limit_ms` unless that is -1.
 */
void inbox_sleep(struct inbox *inbox, const _Atomic bool *is_wanted, int limit_ms);

/* Refuses further messages. */
void inbox_close(struct inbox *inbox);

bool inbox_is_empty(const struct inbox *inbox);

/* How many messages found no room, or were never whole. */
size_t inbox_count_lost(const struct inbox *inbox);
