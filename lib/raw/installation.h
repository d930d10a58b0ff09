/* Where symd's own files are. Async-signal-safe. */
#pragma once

#include <limits.h>
#include <stdbool.h>

/* Finds a program by its path under the prefix. The prefix is that of the preload library. Code
 * that is linked into a program has none, and tries those of the folders in PATH. A setuid program
 * finds nothing. */
bool installation_find(const char *relative, char path[PATH_MAX]);
