/* A finished report as a Sentry event, in its envelope. docs/sentry.md lists the fields. */
#pragma once

#include "lib/report/report.h"

enum {
    /* Sentry takes 1 MB, or 200 KB compressed. This is within both, whoever compresses it. */
    EVENT_SIZE_MAX = 200 * 1000
};

/* Replaces `out` with the fullest envelope of at most `size` bytes, or else with the smallest that
 * there is. `thinned` is how many reports of its bug were left out before it. 0 or -ENOMEM. */
int event_make_envelope(const struct report *report, uint64_t thinned, size_t size,
                        struct buffer *out);
