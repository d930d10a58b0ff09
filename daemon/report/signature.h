/* What makes two reports the same bug. docs/triage.md has the rules. */
#pragma once

#include "daemon/report/origin.h"

/* Users keep signatures in baselines. Any change to the facts, here, in origin.c or in
 * plain_name.c, takes a new version. */
#define SIGNATURE_VERSION "v1-"

/* Where a reader would look first, in a resolved report: the top frame of the user's own code. */
struct report_place report_top_place(const struct report *report);

/* The position that a report names apart from its stacks, as UBSan's do. `file` holds its path. */
bool report_named_position(const struct report *report, struct buffer *file,
                           struct source_frame *position);

/* Appends the facts of a resolved report that its signature is the hash of, one a line. */
void report_add_signed_facts(const struct report *report, struct buffer *out);

/* Sets the signature of a resolved report. Returns 0 or -ENOMEM. */
int report_sign(struct report *report);
