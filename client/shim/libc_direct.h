/* glibc's second names for calls that sanitizers intercept, or that the preload itself wraps. */
#pragma once

#include <signal.h>

int __sigaction(int signal, const struct sigaction *action, struct sigaction *previous);
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

/* A set of signals as the kernel takes it. */
typedef unsigned long kernel_signals[_NSIG / 8 / sizeof(long)];
