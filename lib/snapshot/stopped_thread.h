/* A stopped thread's registers, and what they say that it waits for. */
#pragma once

#include "lib/raw/thread_state.h"

/* False unless all `size` bytes could be read. */
typedef bool memory_reader(void *context, uint64_t address, void *out, size_t size);

/* `words` are the registers as ptrace and core files give them. */
void thread_state_from_kernel(const struct architecture *architecture, const uint64_t *words,
                              struct thread_state *state);

/* The address of the glibc mutex that the thread waits for, or 0. `holder` is set to the id that
 * its holder has in the process's own pid namespace. */
uint64_t thread_state_find_mutex(const struct architecture *architecture,
                                 const struct thread_state *state, memory_reader *read,
                                 void *context, uint32_t *holder);
