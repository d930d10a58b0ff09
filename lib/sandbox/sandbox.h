/* Confining the process that parses a module. */
#pragma once

#include <stdint.h>

#define SANDBOX_OUTPUT_LIMIT (UINT64_C(4) << 30)

/* Closes all descriptors but the standard ones and `channel`. Afterwards the process can read
 * files, start threads, allocate `memory_limit` more bytes, receive from `channel`, and write to
 * it, to descriptors that come through it, and to standard error. Any other system call fails. If
 * this returns a negative errno, the caller must exit. */
int sandbox_enter(int channel, uint64_t memory_limit);

/* The same, but the descriptors from `channel` to `last_fd` all stay open. */
int sandbox_enter_keeping(int channel, int last_fd, uint64_t memory_limit);
