/* Follows what each runtime prints: moves through the states of framing.h, has each report
 * delivered, and decides who prints it. The caller holds the hooks' lock.
 *
 * Text goes where and when the runtime would have written it. The one exception is the stderr of
 * `symctl run`, which gets each report in one piece, from the process or else from the run. */
#pragma once

#include "client/preload/sanitizer/runtime.h"

/* Takes text that the runtime was about to write, and writes it. Removes its colours. */
void transcript_write(struct runtime *runtime, char *text);

/* Takes a copy of text that the runtime writes itself. */
void transcript_copy(struct runtime *runtime, const char *text, size_t size);

/* ASan has printed a whole error. */
void transcript_end_address_error(void);

/* Ends the reports at hand, since the process is ending. `is_dying` if a runtime ends it. */
void transcript_flush(bool is_dying);

/* Whether this process has had a report after which its runtime ends it. Needs no lock. */
bool transcript_was_fatal(void);

enum naming {
    NAMING_REAL,
    NAMING_PLACEHOLDER,
    NAMING_NONE, /* raw frames, to which the daemon adds the names */
};

/* How to answer the runtime's present question. */
enum naming transcript_choose_naming(struct runtime *runtime);

/* Whether the calling thread is printing a report. */
bool transcript_is_reporting(const struct runtime *runtime);
