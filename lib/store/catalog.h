/* The catalog: one line for each stored report, in the order of storing.
 *
 * It lets `list`, `show` and retention work without opening the reports, and is rebuilt from them
 * if it is lost. Lines are only appended; pruning replaces the whole file. */
#pragma once

#include "lib/report/report.h"

#define CATALOG_NAME "catalog"

enum catalog_field {
    CATALOG_ID,
    CATALOG_SIGNATURE,
    CATALOG_RUN,
    CATALOG_KIND,
    CATALOG_TOOL,
    CATALOG_PROGRAM,
    CATALOG_TITLE,
    CATALOG_FUNCTION, /* of the top frame, as is the next */
    CATALOG_POSITION,
    CATALOG_FIELD_COUNT,
};

enum {
    CATALOG_FIELD_MAX = 1024 /* longer fields are cut; the report has them whole */
};

/* What the store held once a line had been added. The last line thus gives the present totals. */
struct catalog_totals {
    uint64_t sequence; /* of that line; it never goes back, even when the file is replaced */
    uint64_t count, bytes;
};

struct catalog_entry {
    struct catalog_totals totals;
    uint64_t received, bytes;
    struct bytes line; /* the report's own part of the line, for catalog_append */
    char fields[CATALOG_FIELD_COUNT][CATALOG_FIELD_MAX];
};

/* A view of the catalog as it was when opened. A position in it lies between two lines. */
struct catalog {
    struct bytes map;
    size_t start, end;
    uint64_t base_sequence;
};

/* -ENOENT if there is none, -EBADMSG if it is not a catalog of this version. */
int catalog_open(struct catalog *catalog, int state_directory);
void catalog_close(struct catalog *catalog);

/* Read the line after or before `*position`, and move past it. Damaged lines are skipped. */
bool catalog_next(const struct catalog *catalog, size_t *position, struct catalog_entry *entry);
bool catalog_previous(const struct catalog *catalog, size_t *position, struct catalog_entry *entry);

struct catalog_totals catalog_totals(const struct catalog *catalog);

/* The last `limit` lines that are wanted, of those whose sequence is above `after`. */
struct catalog_query {
    uint64_t limit, after;
    bool (*wanted)(const void *criteria, const struct catalog_entry *entry); /* NULL for all */
    const void *criteria;
};

/* Calls `visit` for each of them by time of receipt. Stops at its first result that is not 0, and
 * returns that, or a logged -ENOMEM. Lines before the first of them are not read. */
int catalog_visit(const struct catalog *catalog, const struct catalog_query *query,
                  int (*visit)(void *context, const struct catalog_entry *entry), void *context);

/* Counts the reports whose id starts with `prefix`, up to 2, and gives the id of one. */
int catalog_find(const struct catalog *catalog, const char *prefix, char id[REPORT_ID_TEXT_SIZE]);

/* Gives the id of the report that was received last. Returns 1, or 0 if there is none. */
int catalog_find_latest(const struct catalog *catalog, char id[REPORT_ID_TEXT_SIZE]);

/* Writing, into memory. */

void catalog_begin(struct buffer *out, uint64_t base_sequence);

/* A finished report's own part of a line. `bytes` is the size of its files. */
void catalog_describe(struct buffer *out, const struct report *report, uint64_t bytes);

/* Completes such a part with the totals, whose `count` and `bytes` it advances. */
void catalog_append(struct buffer *out, struct bytes line, uint64_t bytes,
                    struct catalog_totals *totals);
