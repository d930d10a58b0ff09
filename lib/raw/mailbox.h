/* A process's end of the mailbox in proto/run.h. Async-signal-safe, and it works without system
 * calls too. No wait lasts longer than a second in which the run makes no progress. */
#pragma once

#include "proto/run.h"

/* False once the run has ended or died. */
bool mailbox_is_open(struct run_mailbox *mailbox);

/* Copies in the message that these pieces make, and sets the size in its header. Returns the
 * position of its end, or 0 if the run has ended or died, or if there is no room. It does not wake
 * the reader. */
uint64_t mailbox_post(struct run_mailbox *mailbox, const struct bytes *pieces, size_t count);

/* Wakes the run, and waits until it has dealt with all up to `position`. False if it gave up. */
bool mailbox_wait(struct run_mailbox *mailbox, uint64_t position);

/* Waits in the same way for the reply to the LOOKUP that ends at `position`, and copies it. Returns
 * its size, -ETIMEDOUT, or -EAGAIN if the reply to another process has taken its place. */
int mailbox_get_reply(struct run_mailbox *mailbox, uint64_t position, uint8_t reply[RUN_REPLY_MAX]);

/* Wakes the reader. A process that can no longer do so has it look for messages by itself. */
void mailbox_wake(struct run_mailbox *mailbox);
