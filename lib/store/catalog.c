#include "lib/store/catalog.h"

#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"

/* Ids are random, so an index of them would cost a written page for each new entry. A stored report
 * is known by its folder instead, and another by its time and id, or by being recent. */
static const char schema[] =
    "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;"
    "CREATE TABLE reports(sequence INTEGER PRIMARY KEY, state, received, bytes, input_size,"
    " id, signature, run, kind, tool, program, title, function, position, test, input,"
    " release, host, started_as, formerly, allocations);"
    "CREATE INDEX stored ON reports(received) WHERE state = 0;"
    "CREATE UNIQUE INDEX unstored ON reports(received, id) WHERE state != 0;"
    "CREATE INDEX runs ON reports(run) WHERE run != '';"
    "CREATE INDEX signed_again ON reports(formerly, signature) WHERE formerly != '';"
    "CREATE TABLE bugs(signature PRIMARY KEY, stored) WITHOUT ROWID;"
    "CREATE TABLE history(signature, origin, count, first_seen, release,"
    " PRIMARY KEY(signature, origin, release)) WITHOUT ROWID;"
    "CREATE TABLE tallies(program, kind, count, PRIMARY KEY(program, kind)) WITHOUT ROWID;"
    "CREATE TABLE totals(stored, bytes, unstored, sequence, folder);"
    "INSERT INTO totals VALUES(0, 0, 0, 0, 0);"
    "COMMIT; PRAGMA journal_mode = WAL";

static const char *const conditions[] = {
    [CATALOG_AFTER] = "sequence > ?1 ORDER BY sequence",
    [CATALOG_OF_RUN] = "run != '' AND run >= ?2 AND run < ?2 || '/'",
    [CATALOG_NEWEST_FIRST] = "state = 0 ORDER BY received DESC, sequence DESC",
    [CATALOG_LAST_FIRST] = "state != 2 ORDER BY sequence DESC",
    [CATALOG_WITH_ID] = "id >= ?2 AND id < ?2 || 'g' AND state != 2",
    [CATALOG_UNSTORED] = "+state != 0 ORDER BY sequence",
    [CATALOG_SIGNED_AGAIN] = "formerly != '' GROUP BY formerly, signature",
};

enum {
    NUMBER_COLUMNS = 5, /* those before the fields */
    COLUMNS = NUMBER_COLUMNS + CATALOG_FIELD_COUNT,
    RECENT_MAX = 32768,
    ID_LENGTH = REPORT_ID_TEXT_SIZE - 1,
};

int catalog_create(struct catalog *catalog, const char *path)
{
    *catalog = (struct catalog){0};
    return database_open(&catalog->database, path, 0)
               ?: database_execute(&catalog->database, schema);
}

int catalog_copy(struct catalog *copy, struct catalog *original)
{
    *copy = (struct catalog){0};
    database_open(&copy->database, ":memory:", 0);
    database_copy(&copy->database, &original->database);
    return catalog_read_totals(copy);
}

int catalog_open(struct catalog *catalog, const char *path, unsigned patience_ms)
{
    *catalog = (struct catalog){0};
    strncat(catalog->name, file_base_name(path), sizeof catalog->name - 1);
    return database_open(&catalog->database, path, patience_ms) ?: catalog_read_totals(catalog);
}

void catalog_close(struct catalog *catalog)
{
    database_close(&catalog->database);
    free(catalog->recent.ids);
    table_deinit(&catalog->recent.by_id);
    *catalog = (struct catalog){0};
}

int catalog_read_totals(struct catalog *catalog)
{
    AUTO_ROWS struct database_rows row = database_start(
        &catalog->database, "SELECT stored, bytes, unstored, sequence, folder FROM totals", true,
        NULL, 0);
    if (database_next(&row))
        catalog->totals = (struct catalog_totals){
            database_number(&row, 0), database_number(&row, 1), database_number(&row, 2),
            database_number(&row, 3), database_number(&row, 4)};
    else if (row.statement && !catalog->database.error)
        catalog->database.error = -EBADMSG;
    return catalog->database.error;
}

static int scan_rows(struct database_rows *rows, const struct catalog_query *query,
                     catalog_visitor *visit, void *context)
{
    int result = 0;
    while (result == 0 && database_next(rows)) {
        uint64_t state = database_number(rows, 1);
        struct catalog_entry entry = {
            .sequence = database_number(rows, 0),
            .state = state < CATALOG_PRUNED ? (enum catalog_state)state : CATALOG_PRUNED,
            .received = database_number(rows, 2),
            .bytes = database_number(rows, 3),
            .input_size = database_number(rows, 4),
        };
        unsigned fields = query->fields ?: ~0u;
        for (int i = 0, column = NUMBER_COLUMNS; i < CATALOG_FIELD_COUNT; i++)
            entry.fields[i] = fields >> i & 1 ? database_text(rows, column++) : "";
        if (fields & CATALOG_FIELD(ID) && !catalog_is_id(entry.fields[CATALOG_ID]))
            rows->database->error = rows->database->error ?: -EBADMSG;
        if (!rows->database->error && (!query->wanted || query->wanted(query->criteria, &entry)))
            result = visit(context, &entry);
    }
    return rows->database->error ?: result;
}

int catalog_scan(struct catalog *catalog, const struct catalog_query *query, catalog_visitor *visit,
                 void *context)
{
    struct catalog_query narrowed = *query;
    unsigned first_missing =
        catalog->older_version == 2 ? CATALOG_FIELD(RELEASE) : CATALOG_FIELD(ALLOCATIONS);
    if (catalog->older_version)
        narrowed.fields = (query->fields ?: ~0u) & (first_missing - 1);
    AUTO_BUFFER struct buffer sql = {0};
    buffer_add_text(&sql, "SELECT sequence, state, received, bytes, input_size");
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        if (!narrowed.fields || narrowed.fields >> i & 1)
            buffer_printf(&sql, ", %s", catalog_field_names[i]);
    buffer_printf(&sql, " FROM reports WHERE %s", conditions[query->range]);
    if (!*buffer_text(&sql))
        return -ENOMEM;
    AUTO_ROWS struct database_rows rows =
        database_start(&catalog->database, sql.data, false,
                       DATABASE_VALUES({.number = query->number}, {.text = query->text}));
    return scan_rows(&rows, &narrowed, visit, context);
}

struct copy {
    struct catalog_entry *entry;
    struct buffer *memory;
};

static int copy_entry(void *context, const struct catalog_entry *entry)
{
    struct copy *copy = context;
    *copy->entry = *entry;
    return catalog_entry_keep(copy->entry, copy->memory) ?: 1;
}

int catalog_get(struct catalog *catalog, uint64_t sequence, struct catalog_entry *entry,
                struct buffer *memory)
{
    AUTO_ROWS struct database_rows row =
        database_start(&catalog->database, "SELECT * FROM reports WHERE sequence = ?", true,
                       DATABASE_VALUES({.number = sequence}));
    return scan_rows(&row, &(struct catalog_query){0}, copy_entry, &(struct copy){entry, memory});
}

struct choice {
    struct arena arena;
    struct chosen {
        uint64_t received, sequence;
    } *entries;
    size_t count;
    uint64_t limit;
};

static int choose(void *context, const struct catalog_entry *entry)
{
    struct choice *choice = context;
    struct chosen *chosen =
        arena_append(&choice->arena, &choice->entries, &choice->count, sizeof *chosen);
    if (chosen)
        *chosen = (struct chosen){entry->received, entry->sequence};
    return chosen ? choice->count == choice->limit : -ENOMEM;
}

static int compare_chosen(const void *left, const void *right)
{
    const struct chosen *a = left, *b = right;
    if (a->received != b->received)
        return a->received < b->received ? -1 : 1;
    return (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

int catalog_visit(struct catalog *catalog, const struct catalog_query *query, uint64_t limit,
                  catalog_visitor *visit, void *context)
{
    struct choice choice = {.limit = limit};
    int result = limit ? catalog_scan(catalog, query, choose, &choice) : 0;
    result = result < 0 ? result : 0;
    if (choice.count)
        qsort(choice.entries, choice.count, sizeof *choice.entries, compare_chosen);
    AUTO_BUFFER struct buffer memory = {0};
    for (size_t i = 0; i < choice.count && result == 0; i++) {
        struct catalog_entry entry;
        result = catalog_get(catalog, choice.entries[i].sequence, &entry, &memory);
        if (result <= 0)
            continue;
        bool was_pruned_since =
            query->range == CATALOG_NEWEST_FIRST && entry.state != CATALOG_STORED;
        result = was_pruned_since ? 0 : visit(context, &entry);
    }
    arena_deinit(&choice.arena);
    return result;
}

int catalog_scan_history(struct catalog *catalog,
                         void (*visit)(void *context, const struct catalog_history *history),
                         void *context)
{
    const char *sql = catalog->older_version == 2
                          ? "SELECT signature, origin, count, first_seen, '' FROM history"
                          : "SELECT signature, origin, count, first_seen, release FROM history";
    AUTO_ROWS struct database_rows rows = database_start(&catalog->database, sql, false, NULL, 0);
    while (database_next(&rows))
        visit(context,
              &(struct catalog_history){database_text(&rows, 0), database_text(&rows, 1),
                                        database_number(&rows, 2), database_number(&rows, 3),
                                        database_text(&rows, 4)});
    return catalog->database.error;
}

int catalog_scan_tallies(struct catalog *catalog,
                         void (*visit)(void *context, const struct catalog_tally *tally),
                         void *context)
{
    AUTO_ROWS struct database_rows rows = database_start(
        &catalog->database, "SELECT program, kind, count FROM tallies", false, NULL, 0);
    while (database_next(&rows))
        visit(context, &(struct catalog_tally){database_text(&rows, 0), database_text(&rows, 1),
                                               database_number(&rows, 2)});
    return catalog->database.error;
}

int catalog_begin(struct catalog *catalog)
{
    database_run(&catalog->database, "BEGIN IMMEDIATE", NULL, 0);
    return catalog_read_totals(catalog);
}

int catalog_commit(struct catalog *catalog)
{
    struct database *database = &catalog->database;
    const struct catalog_totals *totals = &catalog->totals;
    database_run(database,
                 "UPDATE totals SET stored = ?, bytes = ?, unstored = ?, sequence = ?, folder = ?",
                 DATABASE_VALUES({.number = totals->count}, {.number = totals->bytes},
                                 {.number = totals->unstored}, {.number = totals->sequence},
                                 {.number = totals->folder}));
    database_run(database, "COMMIT", NULL, 0);
    int error = database->error;
    if (error < 0) {
        /* Where room is short, the write-ahead log has some to give back. */
        const char *const steps[] = {"ROLLBACK", "PRAGMA wal_checkpoint(TRUNCATE)"};
        for (size_t i = 0; i < COUNT_OF(steps); i++) {
            database->error = 0;
            database_execute(database, steps[i]);
        }
    }
    return database->error = error;
}

uint64_t catalog_count_stored(struct catalog *catalog, const char *signature)
{
    AUTO_ROWS struct database_rows row =
        database_start(&catalog->database, "SELECT stored FROM bugs WHERE signature = ?", true,
                       DATABASE_VALUES({.text = signature}));
    return database_next(&row) ? database_number(&row, 0) : 0;
}

uint64_t catalog_find_stored(struct catalog *catalog, const struct catalog_entry *entry)
{
    /* Only the first is helped by an index. A report that is sent again has a new time. */
    static const char *const queries[] = {
        "SELECT sequence FROM reports WHERE state = 0 AND id = ?1 AND received = ?2",
        "SELECT sequence FROM reports NOT INDEXED WHERE state = 0 AND id = ?1"};
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        AUTO_ROWS struct database_rows row = database_start(
            &catalog->database, queries[i], true,
            DATABASE_VALUES({.text = entry->fields[CATALOG_ID]}, {.number = entry->received}));
        if (database_next(&row))
            return database_number(&row, 0);
    }
    return 0;
}

/* `change` is 1 or -1. */
static void count_stored(struct catalog *catalog, const struct catalog_entry *entry, int change)
{
    database_run(
        &catalog->database,
        "INSERT INTO bugs VALUES(?1, ?2) ON CONFLICT DO UPDATE SET stored = stored + ?2",
        DATABASE_VALUES({.text = entry->fields[CATALOG_SIGNATURE]}, {.number = (uint64_t)change}));
    catalog->totals.count += (uint64_t)change;
    catalog->totals.bytes += (uint64_t)change * entry->bytes;
}

static int note_recent(void *context, const struct catalog_entry *entry)
{
    struct catalog_recent *recent = context;
    char *id = recent->ids + entry->sequence % RECENT_MAX * ID_LENGTH;
    if (table_get(&recent->by_id, id, ID_LENGTH) == id)
        table_remove(&recent->by_id, id, ID_LENGTH);
    memcpy(id, entry->fields[CATALOG_ID], ID_LENGTH);
    table_remove(&recent->by_id, id, ID_LENGTH);
    recent->sequence = entry->sequence;
    return table_put(&recent->by_id, id, ID_LENGTH, id);
}

/* A report that its client sends again has a new time. Returns 1 or 0. */
static int is_recent(struct catalog *catalog, const char *id)
{
    struct catalog_recent *recent = &catalog->recent;
    uint64_t last = catalog->totals.sequence;
    if (!recent->ids && !(recent->ids = calloc(RECENT_MAX, ID_LENGTH)))
        return -ENOMEM;
    struct catalog_query query = {.range = CATALOG_AFTER,
                                  .number = last - recent->sequence > RECENT_MAX ? last - RECENT_MAX
                                                                                 : recent->sequence,
                                  .fields = CATALOG_FIELD(ID)};
    int error = recent->sequence < last ? catalog_scan(catalog, &query, note_recent, recent) : 0;
    return error ?: table_get(&recent->by_id, id, ID_LENGTH) != NULL;
}

static void add_to_tally(struct database *database, const struct catalog_entry *entry)
{
    const char *name = file_base_name(entry->fields[CATALOG_PROGRAM]);
    const char *words = entry->fields[CATALOG_KIND];
    AUTO_BUFFER struct buffer program = {0}, kind = {0};
    escape_bytes(&program, ESCAPE_LINE, name, strnlen(name, CATALOG_LABEL_MAX));
    escape_bytes(&kind, ESCAPE_LINE, words, strnlen(words, CATALOG_LABEL_MAX));
    const struct database_value values[] = {{.text = buffer_text(&program)},
                                            {.text = buffer_text(&kind)},
                                            {.number = CATALOG_TALLIES_MAX}};
    /* The first of these that changes a row has counted the report. */
    static const char *const steps[] = {
        "UPDATE tallies SET count = count + 1 WHERE program = ?1 AND kind = ?2",
        "INSERT INTO tallies SELECT ?1, ?2, 1 WHERE (SELECT count(*) FROM tallies) < ?3",
        ("INSERT INTO tallies VALUES('(other)', '(other)', 1)"
         " ON CONFLICT DO UPDATE SET count = count + 1")};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        if (database_run(database, steps[i], values, COUNT_OF(values)) != 0)
            return;
}

static const char insertion[] =
    "INSERT INTO reports VALUES(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)"
    " ON CONFLICT(received, id) WHERE state != 0 DO NOTHING";

static void list_values(const struct catalog_entry *entry, uint64_t sequence,
                        struct database_value values[COLUMNS])
{
    const uint64_t numbers[NUMBER_COLUMNS] = {sequence, entry->state, entry->received, entry->bytes,
                                              entry->input_size};
    for (size_t i = 0; i < NUMBER_COLUMNS; i++)
        values[i] = (struct database_value){.number = numbers[i]};
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        values[NUMBER_COLUMNS + i] = (struct database_value){.text = entry->fields[i]};
}

int catalog_add(struct catalog *catalog, const struct catalog_entry *entry)
{
    struct database *database = &catalog->database;
    struct catalog_totals *totals = &catalog->totals;
    struct database_value values[COLUMNS];
    list_values(entry, totals->sequence + 1, values);
    int known = entry->state == CATALOG_STORED ? 0 : is_recent(catalog, entry->fields[CATALOG_ID]);
    if (known)
        return known < 0 ? known : 0;
    bool was_unstored =
        entry->state == CATALOG_STORED && totals->unstored &&
        database_run(
            database, "DELETE FROM reports WHERE state != 0 AND received = ? AND id = ?",
            DATABASE_VALUES({.number = entry->received}, {.text = entry->fields[CATALOG_ID]})) > 0;
    totals->unstored -= was_unstored;
    int added = database_run(database, insertion, values, COLUMNS);
    if (added <= 0)
        return added;
    if (!was_unstored)
        add_to_tally(database, entry);
    struct catalog_entry numbered = *entry;
    numbered.sequence = ++totals->sequence;
    if (entry->state == CATALOG_STORED) {
        count_stored(catalog, entry, 1);
    } else {
        totals->unstored++;
        database->error = note_recent(&catalog->recent, &numbered);
    }
    return database->error ?: 1;
}

void catalog_mark_pruned(struct catalog *catalog, const struct catalog_entry *entry)
{
    database_run(&catalog->database, "UPDATE OR REPLACE reports SET state = 2 WHERE sequence = ?",
                 DATABASE_VALUES({.number = entry->sequence}));
    count_stored(catalog, entry, -1);
    catalog->totals.unstored++;
}

void catalog_update_stored(struct catalog *catalog, uint64_t sequence,
                           const struct catalog_entry *entry)
{
    struct database_value values[COLUMNS];
    list_values(entry, sequence, values);
    catalog_remove_stored(catalog, sequence);
    database_run(&catalog->database, insertion, values, COLUMNS);
    count_stored(catalog, entry, 1);
}

void catalog_remove_stored(struct catalog *catalog, uint64_t sequence)
{
    AUTO_BUFFER struct buffer fields = {0};
    struct catalog_entry entry;
    int found = catalog_get(catalog, sequence, &entry, &fields);
    if (found < 0)
        catalog->database.error = found;
    if (found <= 0)
        return;
    database_run(&catalog->database, "DELETE FROM reports WHERE sequence = ?",
                 DATABASE_VALUES({.number = sequence}));
    count_stored(catalog, &entry, -1);
}

void catalog_forget(struct catalog *catalog, uint64_t sequence)
{
    const struct database_value values[] = {{.number = sequence}, {.text = catalog->name}};
    database_run(&catalog->database,
                 "INSERT INTO history SELECT signature, ?2, 1, received, release FROM reports"
                 " WHERE sequence = ?1 ON CONFLICT DO UPDATE"
                 " SET count = count + 1, first_seen = min(first_seen, excluded.first_seen)",
                 values, COUNT_OF(values));
    database_run(&catalog->database, "DELETE FROM reports WHERE sequence = ?", values, 1);
    catalog->totals.unstored--;
}

void catalog_add_history(struct catalog *catalog, const struct catalog_history *history)
{
    database_run(&catalog->database,
                 "INSERT INTO history VALUES(?1, ?2, ?3, ?4, ?5) ON CONFLICT DO UPDATE"
                 " SET count = max(count, ?3), first_seen = min(first_seen, ?4)",
                 DATABASE_VALUES({.text = history->signature}, {.text = history->origin},
                                 {.number = history->count}, {.number = history->first_seen},
                                 {.text = history->release}));
}
