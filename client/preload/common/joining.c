#include "client/preload/common/joining.h"

#include <limits.h>

#include "client/preload/common/tell.h"
#include "lib/raw/confinement.h"
#include "lib/raw/run_link.h"
#include "lib/raw/settings.h"
#include "lib/raw/startup.h"

void joining_start(void)
{
    static bool has_started;
    static STARTUP_LARGE char settings[2 * PATH_MAX];
    if (has_started)
        return;
    has_started = true;
    settings_freeze(settings, sizeof settings);
    bool is_confined = confinement_start();
    run_link_open();
    if (is_confined && run_mailbox)
        run_link_tell_blind(RUN_BLIND_STARTS_CONFINED, NULL, -1);
    transport_note_root();
    tell_look_at_stderr();
}
