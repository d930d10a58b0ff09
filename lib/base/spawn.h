/* Starting one of symd's own programs. */
#pragma once

#include <spawn.h>

/* The child gets each of `fds` under the number of its place, /dev/null for -1, and no other
 * descriptor. `flags` are those of posix_spawnattr_setflags: its mask is then empty, and its
 * default signals are all. Returns its pid, or a negative errno. */
pid_t spawn_program(const char *const *arguments, const char *const *environment, const int *fds,
                    int count, short flags);
