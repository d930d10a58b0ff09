#include "lib/store/database.h"

#include <errno.h>
#include <sqlite3.h>

#include "lib/base/cleanup.h"

enum {
    VALUE_SIZE_MAX = 1024 * 1024,
};

static int errno_of(const struct database *database, int result)
{
    switch (result & 0xff) {
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_READONLY:
        return -EROFS;
    case SQLITE_BUSY:
    case SQLITE_PROTOCOL:
        return -EBUSY;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_CONSTRAINT:
    case SQLITE_MISMATCH:
    case SQLITE_TOOBIG:
        return -EBADMSG;
    default:
        return result == SQLITE_IOERR_NOMEM ? -ENOMEM
                                            : -(sqlite3_system_errno(database->connection) ?: EIO);
    }
}

static bool check(struct database *database, int result)
{
    if (!database->error && result != SQLITE_OK && result != SQLITE_ROW && result != SQLITE_DONE)
        database->error = errno_of(database, result);
    return !database->error;
}

int database_open(struct database *database, const char *path, unsigned patience_ms)
{
    static const int refused[] = {SQLITE_DBCONFIG_ENABLE_VIEW, SQLITE_DBCONFIG_ENABLE_TRIGGER,
                                  SQLITE_DBCONFIG_TRUSTED_SCHEMA};
    *database = (struct database){0};
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX | SQLITE_OPEN_EXRESCODE;
    if (!check(database, sqlite3_open_v2(path, &database->connection, flags, NULL)))
        return database->error;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        sqlite3_db_config(database->connection, refused[i], 0, NULL);
    sqlite3_drop_modules(database->connection, NULL);
    sqlite3_limit(database->connection, SQLITE_LIMIT_LENGTH, VALUE_SIZE_MAX);
    sqlite3_busy_timeout(database->connection, (int)patience_ms);
    /* With a write-ahead log, NORMAL keeps the file sound through a power cut, and a commit does
     * not wait for the disk. sync.h does that. */
    int result = sqlite3_exec(database->connection,
                              "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = OFF;"
                              "PRAGMA temp_store = MEMORY; PRAGMA cell_size_check = ON;"
                              "PRAGMA journal_size_limit = 8388608",
                              NULL, NULL, NULL);
    /* The statements are sound, so it is the file's header that SQLite objects to. */
    check(database, result == SQLITE_ERROR ? SQLITE_CORRUPT : result);
    return database->error;
}

void database_close(struct database *database)
{
    int saved = errno;
    for (size_t i = 0; i < DATABASE_STATEMENTS_MAX; i++)
        sqlite3_finalize(database->statements[i].prepared);
    sqlite3_close(database->connection);
    *database = (struct database){0};
    errno = saved;
}

int database_copy(struct database *to, struct database *from)
{
    if (to->error)
        return to->error;
    sqlite3_backup *copy = sqlite3_backup_init(to->connection, "main", from->connection, "main");
    if (!copy)
        return to->error = -ENOMEM;
    check(to, sqlite3_backup_step(copy, -1));
    sqlite3_backup_finish(copy);
    return to->error;
}

int database_execute(struct database *database, const char *sql)
{
    if (!database->error)
        check(database, sqlite3_exec(database->connection, sql, NULL, NULL, NULL));
    return database->error;
}

static sqlite3_stmt *prepare(struct database *database, const char *sql)
{
    sqlite3_stmt *statement = NULL;
    int result = sqlite3_prepare_v2(database->connection, sql, -1, &statement, NULL);
    /* The statements are sound, so the file lacks a table or a column. */
    check(database, result == SQLITE_ERROR ? SQLITE_CORRUPT : result);
    return statement;
}

struct database_rows database_start(struct database *database, const char *sql, bool is_static,
                                    const struct database_value *values, size_t count)
{
    struct database_rows rows = {.database = database};
    if (database->error || !database->connection)
        return rows;
    for (size_t i = 0; is_static && i < DATABASE_STATEMENTS_MAX && !rows.is_kept; i++) {
        if (!database->statements[i].prepared) {
            database->statements[i].sql = sql;
            database->statements[i].prepared = prepare(database, sql);
        }
        rows.is_kept = database->statements[i].sql == sql;
        rows.statement = database->statements[i].prepared;
    }
    if (!rows.is_kept)
        rows.statement = prepare(database, sql);
    for (int i = 0; i < (int)count && i < sqlite3_bind_parameter_count(rows.statement); i++)
        check(database,
              values[i].text
                  ? sqlite3_bind_text(rows.statement, i + 1, values[i].text, -1, SQLITE_STATIC)
                  : sqlite3_bind_int64(rows.statement, i + 1, (int64_t)values[i].number));
    return rows;
}

bool database_next(struct database_rows *rows)
{
    if (rows->database->error || !rows->statement)
        return false;
    int result = sqlite3_step(rows->statement);
    return check(rows->database, result) && result == SQLITE_ROW;
}

void database_end(struct database_rows *rows)
{
    (rows->is_kept ? sqlite3_reset : sqlite3_finalize)(rows->statement);
}

int database_run(struct database *database, const char *sql, const struct database_value *values,
                 size_t count)
{
    AUTO_ROWS struct database_rows rows = database_start(database, sql, true, values, count);
    database_next(&rows);
    return database->error ?: sqlite3_changes(database->connection);
}

uint64_t database_number(struct database_rows *rows, int column)
{
    return (uint64_t)sqlite3_column_int64(rows->statement, column);
}

const char *database_text(struct database_rows *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows->statement, column);
    if (!text && sqlite3_errcode(rows->database->connection) == SQLITE_NOMEM)
        check(rows->database, SQLITE_NOMEM);
    return text ?: "";
}
