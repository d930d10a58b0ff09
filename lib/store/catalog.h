/* The catalog: an entry for each report, also one that was only counted or has been pruned, and for
 * each bug the number of those that are no longer remembered one by one. docs/formats.md has the
 * tables.
 *
 * Errors are not logged here. -EBADMSG says that the file is damaged. */
#pragma once

#include "lib/base/table.h"
#include "lib/store/database.h"
#include "lib/store/entry.h"

enum {
    CATALOG_NAME_SIZE = 48,
    CATALOG_TALLIES_MAX = 200,
    CATALOG_LABEL_MAX = 128, /* bytes of a tally's program, and of its kind */
};

struct catalog_totals {
    uint64_t count, bytes; /* of the stored reports */
    uint64_t unstored;
    uint64_t sequence; /* of the last entry that was added */
    uint64_t folder;   /* stands for the state of the reports' folder that the entries agree with */
};

/* All zero is an empty one, which can be read. */
struct catalog {
    struct database database;
    char name[CATALOG_NAME_SIZE]; /* its file's, which no other catalog has; "" if it has none */
    unsigned older_version;       /* if not 0, it can only be scanned, and has fewer fields */
    struct catalog_totals totals; /* as they were last read, and with this writer's changes */
    /* The ids of the latest entries, from when a writer first adds one that is not stored. */
    struct catalog_recent {
        char *ids;
        struct table by_id;
        uint64_t sequence; /* of the last */
    } recent;
};

/* Makes the tables in an empty file, which it does not sync, or in memory. */
int catalog_create(struct catalog *catalog, const char *path);
int catalog_open(struct catalog *catalog, const char *path, unsigned patience_ms);
/* The copy is in memory, and has no name. */
int catalog_copy(struct catalog *copy, struct catalog *original);
/* Call it after any of those, whatever they return. */
void catalog_close(struct catalog *catalog);

int catalog_read_totals(struct catalog *catalog);

/* Reading. */

enum catalog_range {
    CATALOG_AFTER,        /* entries whose sequence is above `number`, in that order */
    CATALOG_OF_RUN,       /* of the run `text`, and of the runs inside it */
    CATALOG_NEWEST_FIRST, /* stored ones, by time of receipt */
    CATALOG_LAST_FIRST,   /* stored and counted ones, by sequence */
    CATALOG_WITH_ID,      /* stored and counted ones whose id starts with `text` */
    CATALOG_UNSTORED,     /* counted and pruned ones, by sequence */
    CATALOG_SIGNED_AGAIN, /* one for each pair of a signature and the former ones */
};

#define CATALOG_FIELD(name) (1u << CATALOG_##name)

struct catalog_query {
    enum catalog_range range;
    uint64_t number;
    const char *text;
    unsigned fields; /* if it is not 0, fields without their CATALOG_FIELD here are left empty */
    bool (*wanted)(const void *criteria, const struct catalog_entry *entry); /* NULL for all */
    const void *criteria;
};

/* The entry lasts only for the call. A result that is not 0 ends the search, and is its result. */
typedef int catalog_visitor(void *context, const struct catalog_entry *entry);

/* `visit` must not wait for anything, or change the catalog. */
int catalog_scan(struct catalog *catalog, const struct catalog_query *query, catalog_visitor *visit,
                 void *context);

/* Takes the first `limit` entries of a scan, and visits them whole, by time of receipt. `visit` may
 * take its time. */
int catalog_visit(struct catalog *catalog, const struct catalog_query *query, uint64_t limit,
                  catalog_visitor *visit, void *context);

/* The entry with this sequence, with its fields in `memory`. Returns 1, or 0 if there is none. */
int catalog_get(struct catalog *catalog, uint64_t sequence, struct catalog_entry *entry,
                struct buffer *memory);

/* Reports of one bug and one release that have no entries any more. */
struct catalog_history {
    const char *signature, *origin; /* the name of the catalog that forgot them */
    uint64_t count, first_seen;
    const char *release;
};

int catalog_scan_history(struct catalog *catalog,
                         void (*visit)(void *context, const struct catalog_history *history),
                         void *context);

/* How many reports of one program and kind have ever been added. Both are safe to print. Past
 * CATALOG_TALLIES_MAX pairs, new ones share a tally in which both are "(other)". */
struct catalog_tally {
    const char *program, *kind;
    uint64_t count;
};

int catalog_scan_tallies(struct catalog *catalog,
                         void (*visit)(void *context, const struct catalog_tally *tally),
                         void *context);

/* Writing. After an error the other changes of the transaction are lost too. */

int catalog_begin(struct catalog *catalog);
/* Ends the transaction in either case, and returns its first error. */
int catalog_commit(struct catalog *catalog);

uint64_t catalog_count_stored(struct catalog *catalog, const char *signature);

/* The sequence of the stored entry with the same id, or 0. */
uint64_t catalog_find_stored(struct catalog *catalog, const struct catalog_entry *entry);

/* Returns 1, or 0 for an entry that is not stored if its report has one already. The caller
 * knows the stored ones by their folders. A stored one takes the place of one that is not. */
int catalog_add(struct catalog *catalog, const struct catalog_entry *entry);

/* For a stored entry whose folder has gone. */
void catalog_mark_pruned(struct catalog *catalog, const struct catalog_entry *entry);

/* For a stored report that has been replaced. It keeps its sequence, so followers pass it by. */
void catalog_update_stored(struct catalog *catalog, uint64_t sequence,
                           const struct catalog_entry *entry);

/* For a stored entry whose report is about to get a new one. */
void catalog_remove_stored(struct catalog *catalog, uint64_t sequence);

/* Moves an entry that is not stored into its bug's history. */
void catalog_forget(struct catalog *catalog, uint64_t sequence);

/* Takes in another catalog's history. Each origin counts once, however often it comes. */
void catalog_add_history(struct catalog *catalog, const struct catalog_history *history);
