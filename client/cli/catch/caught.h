/* `symctl --report-caught`, which only the catcher runs: see proto/catcher.h. */
#pragma once

/* Returns the exit status. */
int caught_report(void);
