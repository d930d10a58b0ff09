/* glibc's second names for calls that sanitizers intercept, or that the preload itself wraps. */
#pragma once

#include <signal.h>

int __sigaction(int signal, const struct sigaction *action, struct sigaction *previous);
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);
