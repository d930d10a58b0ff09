/* Runs risky work in a short-lived child that shares the caller's memory. Async-signal-safe. */
#pragma once

#include <stdbool.h>

/* Runs `work` and waits for it. A fault in it, or `seconds` passing, ends only the child. The child
 * has its own stack and its own copy of the descriptors. It sends no SIGCHLD, and wait() does not
 * see it. False if there can be no such child. `work` has then not run, or under valgrind, which
 * makes a fork of it, has run on a copy of the memory. */
bool isolate_run(void (*work)(void *), void *argument, unsigned seconds);
