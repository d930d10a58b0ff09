/* What makes two reports the same bug. docs/triage.md has the rules. */
#pragma once

#include "lib/report/origin.h"

/* Users keep signatures in baselines. A change to the facts, here, in origin.c or in
 * plain_name.c, may only split a signature that different bugs share. Any other takes a new
 * version.
 */
#define SIGNATURE_VERSION "v1-"

/* Stands for the source line that UBSan names, wherever in its file that line is. */
#define LINE_HASH_NOTE "line_hash"

/* Appends the facts that a signature is the hash of, one a line. */
void report_add_signed_facts(const struct report *report, struct buffer *out);

/* Sets the signature of a resolved report that has its `top`. Returns 0 or -ENOMEM. */
int report_sign(struct report *report);
