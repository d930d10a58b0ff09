/* What the crash handler would have said of a process that died of a signal, from its memory. */
#pragma once

#include "daemon/walker/stacks.h"

/* Gives a report that has its stacks a title, and the notes on the signal and on the program's last
 * words. */
void crash_describe(struct modules modules, const struct signal_frames *signal_frames,
                    struct report *report);
