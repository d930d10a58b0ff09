/* The text of a process that has no mailbox. The daemon and the spool take only whole reports, so
 * it is kept from a finding's cue up to the words that close that sort of finding, and is then
 * submitted. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/cues.h"

/* Takes a piece of text that has been written. `is_shown` if that was to the stderr of a run. */
void batch_add(struct runtime *runtime, const char *piece, enum cue cue, bool is_shown);

/* Submits the finding at hand. If the process `is_dying`, any last words of a runtime are one. */
void batch_end(bool is_dying);

/* Whether there is a finding at hand. Needs no lock. */
bool batch_is_open(void);

/* For the child of a fork. */
void batch_forget(void);
