/* How a dying process tells `symctl catch` that its crash has a report already. Async-signal-safe.
 *
 * The mark replaces the first half of the 16 random bytes that the kernel gives each process
 * (AT_RANDOM). The C library has copied them at its start, the catcher can learn their address, and
 * writing there takes no system call. */
#pragma once

#include <stdint.h>

#define REPORTED_MARK_SENT UINT64_C(0x746e6573646d7973)    /* "symdsent" */
#define REPORTED_MARK_SPOOLED UINT64_C(0x6c6f7073646d7973) /* "symdspol" */

void reported_mark_set(uint64_t mark);
