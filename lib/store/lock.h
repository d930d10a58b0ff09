/* Waiting for a lock whose holder may have been suspended. */
#pragma once

/* As flock, but -EWOULDBLOCK after `milliseconds`. One thread at a time may be in this call. */
int lock_within(int fd, int how, unsigned milliseconds);
