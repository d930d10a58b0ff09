/* Passes on what the runtimes print, piece by piece. The caller holds the hooks' lock.
 *
 * Text goes where and when the runtime would have written it. The one exception is the stderr of
 * `symctl run`: there the run writes it, so that the reports of several processes do not mix, and
 * the process waits for that unless the text lacks its names. */
#pragma once

#include "client/preload/sanitizer/runtime.h"

/* Takes a copy of the runtime's text. Unless it `is_written`, the runtime was about to write it:
 * this then has it written, and removes its colours in place, as the runtime would have. */
void transcript_add(struct runtime *runtime, const char *text, bool is_written);

/* Says that nothing more belongs to the text so far. `is_dying` if a runtime ends the process. */
void transcript_end(bool is_dying);

/* The same for a plain exit under a run, which keeps its report ahead of the next process's. It
 * makes no system call, since the runtime makes none then. */
void transcript_leave(void);

/* Tells the run of a file that a fuzzer is about to write. */
void transcript_note_file(const char *path);

/* For the child of a fork, which starts afresh. */
void transcript_forget(void);

/* Whether a runtime is ending this process after a finding. Needs no lock. */
bool transcript_is_fatal(void);

enum naming {
    NAMING_REAL,
    NAMING_PLACEHOLDER,
    NAMING_NONE, /* raw frames, to which the daemon adds the names */
};

/* How to answer the runtime's present question. */
enum naming transcript_choose_naming(struct runtime *runtime);

/* Whether the calling thread was the last to announce a finding. */
bool transcript_is_reporting(void);
