/* The command line of a process that has written a title over it, as setproctitle does. */
#pragma once

#include "lib/report/report.h"

/* Takes away the padding, which reads as empty words or as blanks. */
void report_clean_title(struct report *report);
