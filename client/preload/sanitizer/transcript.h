/* Where no run collects the text: gathers each report as the runtime prints it, and submits it.
 * The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/options.h"

/* Takes the next piece of a runtime's output. `shown` says that the run's own stderr has it, so
 * that the run must not print it again. */
void transcript_add(const char *text, const struct runtime_options *options, bool shown);

/* Submits the report at hand, if there is one. */
void transcript_finish(void);

/* Whether this process has submitted a report. */
bool transcript_has_submitted(void);
