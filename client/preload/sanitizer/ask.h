/* Gets names, and remembers them. They come from the daemon, or from a symbolizer of the process's
 * own when the daemon is down, stuck or out of reach. The caller holds the hooks' lock. */
#pragma once

#include "client/preload/sanitizer/answers.h"

/* Puts the answer in `out`, with a NUL. It waits for an index for as long as the daemon shows that
 * it is at work. False if there is no answer. */
bool ask(const struct question *question, char *out, size_t capacity);

/* True for a while after the daemon has failed to answer. It is left alone meanwhile. */
bool ask_daemon_has_failed(void);
