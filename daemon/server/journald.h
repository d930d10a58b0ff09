/* One entry in systemd's journal for each stored report, up to a limit per minute. */
#pragma once

#include <ev.h>

#include "lib/store/store.h"

struct server;

enum {
    JOURNALD_RECENT_BUGS = 256
};

struct journald {
    bool by_default; /* what `journald = auto` means for this server */
    uint64_t written, suppressed;
    /* In the minute that the timer ends. */
    uint64_t written_now, suppressed_now;
    uint64_t recent_bugs[JOURNALD_RECENT_BUGS];
    ev_timer minute;
};

/* Whether systemd has connected standard error to its journal. */
bool journald_has_standard_error(void);

void journald_add(struct server *server, const struct store_item *item);

/* Says how many reports have had no entry since this was last said. */
void journald_flush(struct server *server);
