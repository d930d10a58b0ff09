/* Confining the process that parses a module. */
#pragma once

#include <stdint.h>

#define SANDBOX_OUTPUT_LIMIT (UINT64_C(4) << 30)

/* Closes all descriptors but the standard ones and these two. Afterwards the process can read
 * files, start threads, allocate `memory_limit` more bytes, and write to `output_fd` and standard
 * error. Any other system call fails. If this returns a negative errno, the caller must exit. */
int sandbox_enter(int input_fd, int output_fd, uint64_t memory_limit);
