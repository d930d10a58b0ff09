/* The programs of a run that may have findings which it cannot hear. */
#pragma once

#include "client/cli/run/finding.h"
#include "client/cli/run/recording.h"
#include "lib/base/table.h"

/* All zero is empty. */
struct blind_spots {
    struct table known; /* each program and reason that was dealt with */
    struct arena arena;
};

void blind_spots_deinit(struct blind_spots *spots);

/* Takes a FINDING_BLIND. If it matters, it is recorded, logged once, and told to an outer run. */
void blind_spots_add(struct blind_spots *spots, struct finding *finding,
                     struct recording *recording);

/* Takes a FINDING_REPORT, and does the same if its sanitizer says that it has left leaks out. Those
 * may be new, even if all the others are in the baseline. */
void blind_spots_check_report(struct blind_spots *spots, struct finding *finding,
                              struct recording *recording);

/* Tells the run around this one, if there is any, that this one may have lost reports. */
void blind_tell_outer_run(void);

/* Whether the program in this file has a sanitizer's runtime, or needs a shared one. */
bool blind_has_sanitizer(int fd);
