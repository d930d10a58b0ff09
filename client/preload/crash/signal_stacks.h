/* Gives each thread an alternate signal stack, without which a stack overflow runs no handler. The
 * program is told that it has none, and its own handlers run where they would have without it. */
#pragma once

#include <signal.h>
#include <stdint.h>

enum {
    SIGNAL_STACK_SIZE = 64 * 1024
};

/* Covers the calling thread with this much `memory`. Later ones are covered as they are created. */
void signal_stacks_start(char *memory);

/* For a handler of the program's that the kernel has started with `context`. If that was on one of
 * these stacks, it gives the place at which the handler would have started, and otherwise NULL. */
void *signal_stacks_find_native(const ucontext_t *context);

/* The end of the calling thread's ordinary stack, if `stack_pointer` surely lies in that, or else
 * 0. All memory between the two can be read. It makes no system call. */
uintptr_t signal_stacks_find_ordinary_end(uintptr_t stack_pointer);

/* Calls `function` at that place. */
void signal_stacks_leave(void (*function)(void *argument), void *argument, void *native);
