/* An SQLite file, with errors as negative errno values. The file may come from elsewhere, so
 * nothing in it is run: no view, trigger or virtual table. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    DATABASE_STATEMENTS_MAX = 32
};

/* All zero is a closed one. A connection must not be open across a fork. */
struct database {
    struct sqlite3 *connection;
    struct {
        const char *sql;
        struct sqlite3_stmt *prepared;
    } statements[DATABASE_STATEMENTS_MAX];
    /* The first failure since it was last cleared. Later statements are not run, since SQLite may
     * have rolled the transaction back. -EBADMSG says that the file is damaged. */
    int error;
};

/* A text unless that is NULL. */
struct database_value {
    const char *text;
    uint64_t number;
};

/* The last two arguments of database_run and database_start. */
#define DATABASE_VALUES(...)                                                                       \
    (const struct database_value[]){__VA_ARGS__},                                                  \
        sizeof((const struct database_value[]){__VA_ARGS__}) / sizeof(struct database_value)

/* `path` is that of a file that exists, or ":memory:". A wait for one of SQLite's locks ends with
 * -EBUSY after `patience_ms`. Call database_close in either case. */
int database_open(struct database *database, const char *path, unsigned patience_ms);
/* Keeps errno. */
void database_close(struct database *database);

/* Replaces all of `to`, and returns its `error`. */
int database_copy(struct database *to, struct database *from);

/* Runs any number of statements. Returns `error`. */
int database_execute(struct database *database, const char *sql);

/* Runs a statement, whose text must be static, for its effect. Returns the rows that it changed, or
 * `error`. */
int database_run(struct database *database, const char *sql, const struct database_value *values,
                 size_t count);

/* A query in progress. While it lasts it sees one state of the file, and the write-ahead log cannot
 * be emptied, so its user must not wait for anything. */
struct database_rows {
    struct database *database;
    struct sqlite3_stmt *statement;
    bool is_kept;
};

#define AUTO_ROWS __attribute__((cleanup(database_end)))

/* With `is_static`, the text is prepared only once. The values must outlive the query. */
struct database_rows database_start(struct database *database, const char *sql, bool is_static,
                                    const struct database_value *values, size_t count);
/* False after the last row, and after a failure. */
bool database_next(struct database_rows *rows);
void database_end(struct database_rows *rows);

uint64_t database_number(struct database_rows *rows, int column);
/* Never NULL. It lasts until the next row. */
const char *database_text(struct database_rows *rows, int column);
