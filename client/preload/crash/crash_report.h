/* The report of a fatal signal. */
#pragma once

#include <signal.h>
#include <stdbool.h>

enum {
    CRASH_SPARE_SIZE = 192 * 1024
};

/* Gives it that much memory, for a process that has none left when it crashes. */
void crash_report_prepare(void *memory);

/* Builds and delivers it, and tells on stderr where it went. One thread at a time. Returns
 * false if the work could not be given to a child, as under an emulator. */
bool crash_report(const siginfo_t *info, const ucontext_t *context);

/* For a process that may make no system call: posts the one thread's stack to the run. False if
 * there is no run, or if that stack cannot be read safely. */
bool crash_report_confined(const siginfo_t *info, const ucontext_t *context);
