/* What the crash handler asks of the sanitizer hooks. */
#pragma once

#include <stdbool.h>

/* True if a sanitizer is ending this process after its own report, so that the signal at hand is
 * part of that report. Call it first on any fatal signal: it also passes on what the sanitizer has
 * printed so far. Async-signal-safe. */
bool sanitizer_has_reported(void);
