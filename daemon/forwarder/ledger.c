#include "daemon/forwarder/ledger.h"

#include <stdio.h>

#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"

#define MICROSECONDS_PER_HOUR (UINT64_C(3600) * MICROSECONDS_PER_SECOND)

enum {
    VERSION = 1,
    /* So many ids are remembered beyond those that the catalog has. */
    REMEMBERED = 1000 * 1000,
    FORGET_EVERY = 64 * 1024,
};

/* SQLite uses a partial index only for a condition that is spelled the same, so the statements here
 * have the states as numbers. */
static const char schema[] =
    "PRAGMA journal_mode = WAL; BEGIN;"
    "CREATE TABLE reports(number INTEGER PRIMARY KEY, id UNIQUE, signature, hour, sequence, state,"
    " untold, attempts DEFAULT 0, mark DEFAULT 0);"
    "CREATE INDEX waiting ON reports(attempts, number) WHERE state = 0;"
    "CREATE INDEX admitted ON reports(signature, hour) WHERE state <= 3;"
    "CREATE INDEX held ON reports(signature) WHERE state = 4;"
    "CREATE INDEX untold ON reports(signature, number) WHERE untold = 1;"
    "CREATE TABLE pauses(mark PRIMARY KEY, until) WITHOUT ROWID;"
    "PRAGMA user_version = 1; COMMIT";

/* The number in the first row of a query, or 0. */
static uint64_t ask(struct ledger *ledger, const char *sql, const struct database_value *values,
                    size_t count)
{
    AUTO_ROWS struct database_rows row =
        database_start(&ledger->database, sql, true, values, count);
    return database_next(&row) ? database_number(&row, 0) : 0;
}

int ledger_open(struct ledger *ledger, const struct store *store, uint64_t mark)
{
    *ledger = (struct ledger){.mark = mark};
    struct database *database = &ledger->database;
    struct stat status;
    if (mknodat(store->directory, LEDGER_NAME, S_IFREG | 0600, 0) < 0 && errno != EEXIST)
        return negative_errno();
    if (fstatat(store->directory, LEDGER_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return negative_errno();
    if (!S_ISREG(status.st_mode))
        return database->error = -EBADMSG;
    ledger->inode = status.st_ino;
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%s/" LEDGER_NAME, store->path);
    if (path.failed)
        return -ENOMEM;

    database_open(database, buffer_text(&path), STORE_PATIENCE_MS);
    database_execute(database, "PRAGMA synchronous = FULL");
    uint64_t version = ask(ledger, "PRAGMA user_version", NULL, 0);
    if (version > VERSION)
        return -EPROTONOSUPPORT;
    if (version == 0)
        database_execute(database, schema);
    /* Sentry also answers a mistyped key with 400, so a refusal holds only for one DSN. */
    database_run(database,
                 "UPDATE reports SET state = 0 WHERE state = 3 OR state = 2 AND mark != ?",
                 DATABASE_VALUES({.number = mark}));
    return database->error;
}

void ledger_close(struct ledger *ledger)
{
    database_close(&ledger->database);
    *ledger = (struct ledger){0};
}

bool ledger_is_in_place(const struct ledger *ledger, const struct store *store)
{
    struct stat status;
    return ledger->inode && fstatat(store->directory, LEDGER_NAME, &status, 0) == 0 &&
           status.st_ino == ledger->inode;
}

int ledger_set_aside(struct ledger *ledger, const struct store *store)
{
    ledger_close(ledger);
    if (renameat(store->directory, LEDGER_NAME, store->directory, LEDGER_DAMAGED_NAME) < 0)
        return negative_errno();
    unlinkat(store->directory, LEDGER_NAME "-wal", 0);
    unlinkat(store->directory, LEDGER_NAME "-shm", 0);
    return 0;
}

static enum ledger_state admit(struct ledger *ledger, const struct catalog_entry *entry)
{
    if (entry->state == CATALOG_PRUNED)
        return LEDGER_ABSENT;
    const struct database_value bug[] = {{.text = entry->fields[CATALOG_SIGNATURE]},
                                         {.number = entry->received / MICROSECONDS_PER_HOUR}};
    if (entry->state == CATALOG_STORED &&
        ask(ledger, "SELECT count(*) FROM reports WHERE state <= 3 AND signature = ? AND hour = ?",
            bug, COUNT_OF(bug)) < LEDGER_EVENTS_PER_HOUR)
        return LEDGER_WAITING;
    database_run(&ledger->database,
                 "UPDATE reports SET state = 5, untold = 1 WHERE state = 4 AND signature = ?", bug,
                 1);
    return LEDGER_HELD;
}

static int take_entry(void *context, const struct catalog_entry *entry)
{
    struct ledger *ledger = context;
    const struct database_value id = {.text = entry->fields[CATALOG_ID]};
    if (ask(ledger, "SELECT 1 FROM reports WHERE id = ? AND (state != 6 OR ?)",
            DATABASE_VALUES(id, {.number = entry->state != CATALOG_STORED})))
        return 0;
    enum ledger_state state = admit(ledger, entry);
    database_run(&ledger->database,
                 "REPLACE INTO reports(id, signature, hour, sequence, state, untold)"
                 " VALUES(?, ?, ?, ?, ?, ?)",
                 DATABASE_VALUES(id, {.text = entry->fields[CATALOG_SIGNATURE]},
                                 {.number = entry->received / MICROSECONDS_PER_HOUR},
                                 {.number = entry->sequence}, {.number = state},
                                 {.number = state == LEDGER_ABSENT}));
    return ledger->database.error;
}

/* A report that is still stored is never forgotten, since a new catalog would bring it again. */
static void forget_oldest(struct ledger *ledger, const struct store *store, uint64_t last)
{
    uint64_t kept = REMEMBERED + store->catalog.totals.count + store->catalog.totals.unstored;
    if (last <= kept)
        return;
    AUTO_ROWS struct database_rows rows =
        database_start(&ledger->database, "SELECT number, id FROM reports WHERE number <= ?", true,
                       DATABASE_VALUES({.number = last - kept}));
    while (database_next(&rows))
        if (!store_has(store, database_text(&rows, 1)))
            database_run(&ledger->database, "DELETE FROM reports WHERE number = ?",
                         DATABASE_VALUES({.number = database_number(&rows, 0)}));
}

static uint64_t last_number(struct ledger *ledger)
{
    return ask(ledger, "SELECT max(number) FROM reports", NULL, 0);
}

/* The place in the catalog is not kept in the file: after a power cut, a catalog can give the same
 * sequence numbers to other reports. */
int ledger_take_in(struct ledger *ledger, struct store *store)
{
    struct catalog *catalog = &store->catalog;
    uint64_t end = catalog->totals.sequence;
    bool is_same =
        *catalog->name && strcmp(catalog->name, ledger->catalog) == 0 && end >= ledger->sequence;
    struct catalog_query query = {.range = CATALOG_AFTER,
                                  .number = is_same ? ledger->sequence : 0,
                                  .fields = CATALOG_FIELD(ID) | CATALOG_FIELD(SIGNATURE)};
    if (query.number == end)
        return 0;
    database_execute(&ledger->database, "BEGIN IMMEDIATE");
    uint64_t before = last_number(ledger);
    int error = catalog_scan(catalog, &query, take_entry, ledger);
    uint64_t after = last_number(ledger);
    if (after / FORGET_EVERY != before / FORGET_EVERY)
        forget_oldest(ledger, store, after);
    if (database_execute(&ledger->database, "COMMIT") < 0)
        return ledger->database.error;
    if (error < 0)
        return error;
    memcpy(ledger->catalog, catalog->name, sizeof ledger->catalog);
    ledger->sequence = end;
    return 0;
}

int ledger_release(struct ledger *ledger)
{
    return database_run(&ledger->database, "UPDATE reports SET state = 0 WHERE state = 4", NULL, 0);
}

int ledger_next(struct ledger *ledger, struct ledger_item *item)
{
    AUTO_ROWS struct database_rows row =
        database_start(&ledger->database,
                       "SELECT number, id, sequence, attempts, (SELECT count(*) FROM reports"
                       "  WHERE untold = 1 AND signature = next.signature AND number < next.number)"
                       " FROM reports AS next WHERE state = 0 ORDER BY attempts, number LIMIT 1",
                       true, NULL, 0);
    if (!database_next(&row))
        return ledger->database.error;
    /* The id becomes part of a path. */
    if (!catalog_is_id(database_text(&row, 1)))
        return ledger->database.error = -EBADMSG;
    *item = (struct ledger_item){.number = database_number(&row, 0),
                                 .sequence = database_number(&row, 2),
                                 .attempts = database_number(&row, 3),
                                 .thinned = database_number(&row, 4)};
    memcpy(item->id, database_text(&row, 1), sizeof item->id);
    return 1;
}

uint64_t ledger_count_waiting(struct ledger *ledger)
{
    return ask(ledger, "SELECT count(*) FROM reports WHERE state = 0", NULL, 0);
}

int ledger_count_attempt(struct ledger *ledger, const struct ledger_item *item)
{
    database_run(&ledger->database, "UPDATE reports SET attempts = attempts + 1 WHERE number = ?",
                 DATABASE_VALUES({.number = item->number}));
    return ledger->database.error;
}

int ledger_settle(struct ledger *ledger, const struct ledger_item *item, enum ledger_state state)
{
    struct database *database = &ledger->database;
    const struct database_value values[] = {
        {.number = item->number}, {.number = state}, {.number = ledger->mark}};
    database_execute(database, "BEGIN IMMEDIATE");
    database_run(database,
                 "UPDATE reports SET state = ?2, untold = ?2 = 6, mark = ?3 WHERE number = ?1",
                 values, COUNT_OF(values));
    if (state == LEDGER_SENT && item->thinned)
        database_run(database,
                     "UPDATE reports SET untold = 0 WHERE untold = 1 AND number < ?1"
                     " AND signature = (SELECT signature FROM reports WHERE number = ?1)",
                     values, 1);
    return database_execute(database, "COMMIT");
}

uint64_t ledger_pause_end(struct ledger *ledger)
{
    return ask(ledger, "SELECT until FROM pauses WHERE mark = ?",
               DATABASE_VALUES({.number = ledger->mark}));
}

int ledger_set_pause_end(struct ledger *ledger, uint64_t moment)
{
    database_run(&ledger->database, "REPLACE INTO pauses VALUES(?, ?)",
                 DATABASE_VALUES({.number = ledger->mark}, {.number = moment}));
    return ledger->database.error;
}
