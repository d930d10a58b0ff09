/* What has become of each of a store's reports: sent, waiting, refused or left out.
 *
 * The ledger knows reports by their ids alone, so no import, pruning or new catalog confuses it. A
 * report is marked as sent only after the server has accepted it. docs/formats.md has the tables.
 *
 * A bug has a quota of events for each hour in which its reports were received. Past that, and for
 * reports that the store only counted, the newest is held and the others are thinned. Each event
 * tells how many of its bug's were left out before it, so releasing the held one tells of them all.
 *
 * The caller has the forwarders' lock. Errors are not logged, and last until the ledger is closed.
 */
#pragma once

#include "lib/store/folder.h"

#define LEDGER_NAME "forwarded.db"
#define LEDGER_DAMAGED_NAME "forwarded.damaged"

enum {
    LEDGER_EVENTS_PER_HOUR = 100
};

/* The values are those in the file. */
enum ledger_state {
    LEDGER_WAITING = 0,
    LEDGER_SENT = 1,
    LEDGER_REFUSED = 2,    /* it waits again under another DSN */
    LEDGER_UNREADABLE = 3, /* it waits again when a forwarder starts */
    LEDGER_HELD = 4,
    LEDGER_THINNED = 5,
    LEDGER_ABSENT = 6, /* pruned or damaged before it was sent; it waits again if a copy comes */
};

/* All zero is a closed one. */
struct ledger {
    struct database database;
    uint64_t inode;
    uint64_t mark; /* of the DSN */
    /* How far this process has read the catalog. */
    char catalog[CATALOG_NAME_SIZE];
    uint64_t sequence;
};

struct ledger_item {
    uint64_t number;
    char id[REPORT_ID_TEXT_SIZE];
    uint64_t sequence; /* of its entry, in the catalog that first had it */
    uint64_t attempts;
    uint64_t thinned;
};

/* Makes the file if there is none. -EBADMSG if it is damaged, and -EPROTONOSUPPORT if a later
 * release wrote it. Call ledger_close in either case. */
int ledger_open(struct ledger *ledger, const struct store *store, uint64_t mark);
void ledger_close(struct ledger *ledger);

/* Whether it is open, and its file is still the store's. */
bool ledger_is_in_place(const struct ledger *ledger, const struct store *store);

/* Closes a damaged one, and moves its file out of the way. */
int ledger_set_aside(struct ledger *ledger, const struct store *store);

/* Takes in the catalog's new entries. An error may be the catalog's. */
int ledger_take_in(struct ledger *ledger, struct store *store);

/* Has the held reports wait to be sent, and returns how many they were. */
int ledger_release(struct ledger *ledger);

/* The oldest of the waiting reports that have been tried least often. Returns 1, or 0 if none
 * waits. */
int ledger_next(struct ledger *ledger, struct ledger_item *item);
uint64_t ledger_count_waiting(struct ledger *ledger);

/* This comes before each attempt, so that even a report that kills the forwarder blocks no other,
 * and so that nothing is sent while the answer could not be recorded. */
int ledger_count_attempt(struct ledger *ledger, const struct ledger_item *item);
int ledger_settle(struct ledger *ledger, const struct ledger_item *item, enum ledger_state state);

/* The time, by clock_real, before which the server wants no event. */
uint64_t ledger_pause_end(struct ledger *ledger);
int ledger_set_pause_end(struct ledger *ledger, uint64_t moment);
