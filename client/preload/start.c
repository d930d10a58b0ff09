/* Sets up the preload, ahead of the constructors of the program's libraries. */
#include <limits.h>
#include <unistd.h>

#include "client/preload/common/next.h"
#include "client/preload/crash/crash_report.h"
#include "client/preload/crash/dispositions.h"
#include "client/preload/crash/signal_stacks.h"
#include "client/preload/sanitizer/hooks.h"
#include "lib/raw/launch.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"

static __attribute__((constructor(101))) void start(void)
{
    static bool started;
    static char settings[2 * PATH_MAX];
    if (started)
        return;
    started = true;
    settings_freeze(settings, sizeof settings);
    run_link_map_mailbox();
    launch_hide_additions();
    crash_report_prepare();
    signal_stacks_start();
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
}
