/* Starting `symctl --report-caught` as the report's owner: see proto/catcher.h. */
#pragma once

#include "daemon/catcher/crash.h"

/* Returns when the process is no longer needed for its report, or after CATCH_HOLD_SECONDS. The
 * reporter goes on by itself. Logs its errors. */
void reporter_run(const struct crash *crash);
