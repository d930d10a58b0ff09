/* Sets up the preload, ahead of the constructors of the program's libraries. */
#include <unistd.h>

#include "client/preload/common/joining.h"
#include "client/preload/common/next.h"
#include "client/preload/crash/crash_report.h"
#include "client/preload/crash/dispositions.h"
#include "client/preload/crash/last_words.h"
#include "client/preload/crash/signal_stacks.h"
#include "client/preload/sanitizer/hooks.h"
#include "lib/raw/launch.h"
#include "lib/raw/system_call.h"

static __attribute__((constructor(101))) void start(void)
{
    static bool started;
    if (started)
        return;
    started = true;
    joining_start();
    launch_hide_additions();
    if (system_calls_are_barred)
        return;
    /* It is mapped, since a leak check reads all static memory. */
    char *memory = system_map(CRASH_SPARE_SIZE + SIGNAL_STACK_SIZE);
    crash_report_prepare(memory);
    signal_stacks_start(memory ? memory + CRASH_SPARE_SIZE : NULL);
    dispositions_start();
}

/* The loader runs a preload's constructors after those of the other libraries. But each library's
 * start-up code first calls this hook of gprof's, if it exists. A profiled program's own one wins.
 * It also announces a library that dlopen brings. `environ` is set once libc has started. */
EXPORTED void __gmon_start__(void)
{
    if (!environ)
        return;
    start();
    hooks_on_load((uintptr_t)__builtin_return_address(0));
    last_words_watch((uintptr_t)__builtin_return_address(0));
}
