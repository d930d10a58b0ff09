/* Makes the crash handler stand in for SIG_DFL. It is installed wherever the default action would
 * be, and the program is told that it is the default action. */
#pragma once

void dispositions_start(void);
