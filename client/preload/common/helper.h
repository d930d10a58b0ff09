/* Starts one of symd's own programs. Async-signal-safe. */
#pragma once

/* Call it in the child of isolate_run, so that the helper is no child of the program's. `arguments`
 * starts with the helper's path. It gets `input` as its standard input, writes to /dev/null, and
 * has a session of its own. Returns its pid, or a negative number. */
int helper_start(const char *const *arguments, const char *const *environment, int input);
