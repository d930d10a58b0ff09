/* How a dying process says in its core that its crash has a report already. Async-signal-safe.
 *
 * The mark replaces the 16 random bytes that the kernel gives each process (AT_RANDOM). The C
 * library has copied them at its start, a core has their address, and writing there takes no system
 * call. */
#pragma once

#include <stdint.h>

#define REPORTED_MARK_SENT UINT64_C(0x746e6573646d7973)    /* "symdsent" */
#define REPORTED_MARK_SPOOLED UINT64_C(0x6c6f7073646d7973) /* "symdspol" */

struct reported_mark {
    uint64_t outcome; /* one of the two above */
    uint8_t id[8];    /* the start of the report's id, or zeros for a sanitizer's report */
};

/* `id` can be NULL. */
void reported_mark_set(uint64_t outcome, const uint8_t *id);
