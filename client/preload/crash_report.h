/* The report of a fatal signal. */
#pragma once

#include <signal.h>

/* Builds and delivers it, and tells on stderr where it went. One thread at a time. */
void crash_report(const siginfo_t *info, const ucontext_t *context);
