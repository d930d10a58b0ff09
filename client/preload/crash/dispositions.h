/* Makes the crash handler stand in for SIG_DFL. It is installed wherever the default action would
 * be, and the program is told that it is the default action.
 *
 * The program's own handlers of the fatal signals, and those with SA_ONSTACK, are started through a
 * function that notes the fault and chooses the stack. The program is told nothing of that either.
 */
#pragma once

void dispositions_start(void);

/* A seccomp filter is about to be set. The kernel itself will then restore the default action as it
 * starts the crash handler, which can make no call to do so. */
void dispositions_confine(void);
