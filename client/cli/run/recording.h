/* A run's own record, while the run goes on. A record that cannot be written is logged, and changes
 * nothing else of the run. */
#pragma once

#include "client/cli/stored/grouping.h"

struct recording {
    struct run_record record;
    struct arena arena;
};

/* Puts an unfinished run into the store at `path`, if that is on this machine. `id` is not copied.
 */
void recording_start(struct recording *recording, const char *path, const char *id,
                     char *const *command);
void recording_deinit(struct recording *recording);

/* Notes a reason for which the run may have missed a finding. */
void recording_add_blind(struct recording *recording, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Writes the record again, with its bugs. It waits for the disk only if the
 * run is blind or unfinished: a gate must not lose those to a power cut. */
void recording_finish(struct recording *recording, const char *path, const struct grouping *bugs);
