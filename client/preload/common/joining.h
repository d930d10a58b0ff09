/* What any process does first, whether it has the preload or is linked with the hooks. */
#pragma once

/* Takes the settings, and maps the mailbox if there is a run. Only the first call does anything. */
void joining_start(void);
