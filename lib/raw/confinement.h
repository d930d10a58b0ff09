/* Whether the process is under a seccomp filter that may answer symd's system calls with death.
 * Async-signal-safe.
 *
 * The filters that `symctl run` itself is under, or without a run those that the process starts
 * with, are taken to allow them. Any further one sets system_calls_are_barred, for good. The kernel
 * is asked with nothing but openat, read and close, as the loader and the runtimes use them. */
#pragma once

#include <stdbool.h>

/* For the start of a process, once its settings are known. Returns whether calls are barred. */
bool confinement_start(void);

/* Asks the kernel about the calling thread, unless calls are barred already. Returns the same. */
bool confinement_look(void);

/* How many filters the first thread is under, and how many of those are trusted. */
unsigned confinement_count_filters(void);
unsigned confinement_trusted_filters(void);

/* getpid, or if that is barred the last pid that was seen. */
int confinement_pid(void);
