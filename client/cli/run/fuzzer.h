/* Which input a libFuzzer process was running. */
#pragma once

#include "lib/report/report.h"

/* Sets the input of such a process's raw report, with an absolute path and its size: to the crash
 * file that it wrote, or to the one file that it was told to run. */
void fuzzer_find_input(struct report *report);
