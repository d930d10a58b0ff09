/* The handler of the fatal signals. */
#pragma once

#include <signal.h>

/* Reports, and then lets the signal end the process as its default action would have. Needs
 * SA_SIGINFO, and all signals blocked. */
void crash_handle(int signal, siginfo_t *info, void *context);
