/* The report of a fatal signal. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Looks up what cannot be looked up in a handler. */
void crash_report_prepare(void);

/* Builds and delivers it, and tells on stderr where it went. One thread at a time. Returns
 * false if the work could not be given to a child, as under an emulator. */
bool crash_report(const siginfo_t *info, const ucontext_t *context);
