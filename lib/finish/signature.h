/* What makes two reports the same bug. README.md in this folder has the rules. */
#pragma once

#include "lib/report/origin.h"

/* Users keep signatures in baselines. A change to the facts, in this folder, in origin.c or in
 * plain_name.c, must leave the signatures that `uses_earlier_rules` gives as they are, or else it
 * takes a new version. */
#define SIGNATURE_VERSION "v2-"

enum {
    /* So many characters at the start of a signature stay when a caller is renamed. */
    SIGNATURE_STEM_SIZE = sizeof SIGNATURE_VERSION - 1 + 10
};

/* Stands for the source line that UBSan names, wherever in its file that line is. */
#define LINE_HASH_NOTE "line_hash"

/* Sets the `top` and the signatures of a resolved report. Returns 0 or -ENOMEM. */
int report_sign(struct report *report);
