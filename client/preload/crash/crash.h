/* The handler of the fatal signals. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Whether it has been installed with SA_RESETHAND, for a seccomp filter. */
extern bool crash_handler_is_one_shot;

/* Reports, and then lets the signal end the process as its default action would have. Needs
 * SA_SIGINFO, and all signals blocked. */
void crash_handle(int signal, siginfo_t *info, void *context);

/* The program's handler of SIGABRT has returned. If abort() raised the signal, it will now end the
 * process past all handlers, so this reports. */
void crash_after_abort_handler(siginfo_t *info, void *context);

/* Does what kill(getpid(), signal) does. The kernel may give that signal to any thread, but the
 * report must be of the one that sent it, which is usually in a handler of its own fault. */
int crash_kill_own_process(int signal);
