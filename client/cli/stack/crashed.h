/* `symctl --add-threads`, which only the crash handler runs: see lib/raw/crashed.h. */
#pragma once

/* Returns the exit status. */
int crashed_add_threads(void);
