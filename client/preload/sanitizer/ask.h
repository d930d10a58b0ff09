/* Gets names, and remembers them. They come from the daemon, or from a symbolizer of the process's
 * own when the daemon is down, stuck or out of reach. A process that can make no socket asks
 * through its run. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/answers.h"
#include "lib/raw/phrase.h"

/* Adds the answer to `out`. It waits for an index for as long as the daemon shows that
 * it is at work. False if there is no answer. */
bool ask(const struct question *question, struct phrase *out);

/* True for a while after the daemon has failed to answer. It is left alone meanwhile. */
bool ask_daemon_has_failed(void);
