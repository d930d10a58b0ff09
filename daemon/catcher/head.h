/* The start of the core on standard input, where the kernel has put the threads' registers. */
#pragma once

#include <stdint.h>

/* Copies it to a file in memory, and returns that or a negative errno. Nothing is taken from the
 * pipe. `deadline` is on clock_monotonic. */
int head_copy(uint64_t deadline);
