/* A line is its fields, then received, bytes, sequence, count and total bytes, each followed by a
 * tab, and last a dot, which shows that the line was written whole. In a field, backslash, tab and
 * newline are written as \\, \t and \n. */
#include "lib/store/catalog.h"

#include <sys/mman.h>

#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/report/plain_name.h"

#define HEADER "symd-catalog\t1\t"

enum {
    /* Reports that waited for an index are stored after later ones. So many of them are looked
     * past. */
    OVERTAKERS_MAX = 2000
};

static uint64_t read_number(struct cursor *cursor)
{
    uint64_t number = 0;
    for (uint8_t digit; (digit = cursor_u8(cursor)) != '\t'; number = number * 10 + (digit & 15)) {
        if (digit < '0' || digit > '9') {
            cursor_fail(cursor);
            break;
        }
    }
    return number;
}

static void read_field(struct cursor *cursor, char field[CATALOG_FIELD_MAX])
{
    size_t length = 0;
    for (uint8_t byte; (byte = cursor_u8(cursor)) != '\t' && !cursor->failed;) {
        if (byte == '\\') {
            byte = cursor_u8(cursor);
            byte = byte == 't' ? '\t' : byte == 'n' ? '\n' : byte;
        }
        if (length < CATALOG_FIELD_MAX - 1)
            field[length++] = (char)byte;
    }
    field[length] = '\0';
}

static bool read_line(const uint8_t *start, const uint8_t *end, struct catalog_entry *entry)
{
    struct cursor cursor = {.at = start, .end = end};
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        read_field(&cursor, entry->fields[i]);
    entry->received = read_number(&cursor);
    entry->bytes = read_number(&cursor);
    entry->line = (struct bytes){start, (size_t)(cursor.at - start)};
    entry->totals.sequence = read_number(&cursor);
    entry->totals.count = read_number(&cursor);
    entry->totals.bytes = read_number(&cursor);
    /* The id becomes a folder's name, so it must be nothing but an id. */
    const char *id = entry->fields[CATALOG_ID];
    uint8_t bytes[WIRE_ID_SIZE];
    return cursor_u8(&cursor) == '.' && strlen(id) == 2 * sizeof bytes &&
           hex_decode(id, 2 * sizeof bytes, bytes);
}

int catalog_open(struct catalog *catalog, int state_directory)
{
    *catalog = (struct catalog){0};
    AUTO_CLOSE int fd = file_open_regular(state_directory, CATALOG_NAME, O_NOFOLLOW);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : negative_errno();
    size_t size = (size_t)status.st_size;
    if (size < sizeof HEADER)
        return -EBADMSG;
    void *data = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (data == MAP_FAILED)
        return negative_errno();
    catalog->map = (struct bytes){data, size};

    struct cursor header = cursor_over(catalog->map);
    cursor_bytes(&header, strlen(HEADER));
    catalog->base_sequence = read_number(&header);
    if (memcmp(data, HEADER, strlen(HEADER)) != 0 || cursor_u8(&header) != '\n') {
        catalog_close(catalog);
        return -EBADMSG;
    }
    catalog->start = size - cursor_left(&header);
    /* The last line may still be being written. */
    catalog->end = (size_t)((const uint8_t *)memrchr(data, '\n', size) + 1 - catalog->map.data);
    return 0;
}

void catalog_close(struct catalog *catalog)
{
    if (catalog->map.size)
        munmap((void *)catalog->map.data, catalog->map.size);
    *catalog = (struct catalog){0};
}

bool catalog_next(const struct catalog *catalog, size_t *position, struct catalog_entry *entry)
{
    while (*position < catalog->end) {
        const uint8_t *start = catalog->map.data + *position;
        const uint8_t *end = memchr(start, '\n', catalog->end - *position);
        if (!end)
            break;
        *position += (size_t)(end - start) + 1;
        if (read_line(start, end, entry))
            return true;
    }
    return false;
}

bool catalog_previous(const struct catalog *catalog, size_t *position, struct catalog_entry *entry)
{
    while (*position > catalog->start) {
        const uint8_t *end = catalog->map.data + *position - 1;
        const uint8_t *before = memrchr(catalog->map.data, '\n', *position - 1);
        if (!before)
            break;
        *position = (size_t)(before + 1 - catalog->map.data);
        if (read_line(before + 1, end, entry))
            return true;
    }
    return false;
}

struct catalog_totals catalog_totals(const struct catalog *catalog)
{
    struct catalog_entry last;
    size_t position = catalog->end;
    struct catalog_totals totals = {0};
    if (catalog_previous(catalog, &position, &last))
        totals = last.totals;
    if (totals.sequence < catalog->base_sequence)
        totals.sequence = catalog->base_sequence;
    return totals;
}

struct row {
    uint64_t received;
    size_t position;
};

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->received != b->received)
        return a->received < b->received ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

int catalog_visit(const struct catalog *catalog, const struct catalog_query *query,
                  int (*visit)(void *context, const struct catalog_entry *entry), void *context)
{
    struct arena arena = {0};
    struct row *rows = NULL;
    size_t count = 0, position = catalog->end;
    struct catalog_entry entry;
    while (count < query->limit && !arena.failed && catalog_previous(catalog, &position, &entry) &&
           (!query->after || entry.totals.sequence > query->after)) {
        if (query->wanted && !query->wanted(query->criteria, &entry))
            continue;
        struct row *row = arena_append(&arena, &rows, &count, sizeof *row);
        if (row)
            *row = (struct row){entry.received, position};
    }
    int result = arena.failed ? log_error(-ENOMEM, "cannot sort the reports") : 0;
    if (count)
        qsort(rows, count, sizeof *rows, compare_rows);
    for (size_t i = 0; i < count && result == 0; i++)
        if (catalog_next(catalog, &rows[i].position, &entry))
            result = visit(context, &entry);
    arena_deinit(&arena);
    return result;
}

int catalog_find(const struct catalog *catalog, const char *prefix, char id[REPORT_ID_TEXT_SIZE])
{
    char pattern[REPORT_ID_TEXT_SIZE + 1] = "\n";
    size_t length = strlen(prefix);
    if (length >= REPORT_ID_TEXT_SIZE || !catalog->map.size)
        return 0;
    memcpy(pattern + 1, prefix, length + 1);
    int count = 0;
    struct catalog_entry entry;
    for (size_t position = catalog->start; count < 2;) {
        const uint8_t *match = memmem(catalog->map.data + position - 1, catalog->end - position + 1,
                                      pattern, length + 1);
        if (!match)
            break;
        position = (size_t)(match + 1 - catalog->map.data);
        if (!catalog_next(catalog, &position, &entry))
            break;
        if (strncmp(entry.fields[CATALOG_ID], prefix, length) == 0) {
            memcpy(id, entry.fields[CATALOG_ID], REPORT_ID_TEXT_SIZE);
            count++;
        }
    }
    return count;
}

int catalog_find_latest(const struct catalog *catalog, char id[REPORT_ID_TEXT_SIZE])
{
    struct catalog_entry entry;
    uint64_t latest = 0;
    size_t position = catalog->end, seen = 0;
    for (; seen < OVERTAKERS_MAX && catalog_previous(catalog, &position, &entry); seen++) {
        if (!seen || entry.received > latest) {
            latest = entry.received;
            memcpy(id, entry.fields[CATALOG_ID], REPORT_ID_TEXT_SIZE);
        }
    }
    return seen > 0;
}

static void add_number(struct buffer *out, uint64_t number)
{
    buffer_add_decimal(out, number);
    buffer_add_char(out, '\t');
}

static void add_field(struct buffer *out, const char *text)
{
    for (size_t i = 0; text[i] && i < CATALOG_FIELD_MAX - 1; i++) {
        if (text[i] == '\\' || text[i] == '\t' || text[i] == '\n')
            buffer_add_char(out, '\\');
        buffer_add(out, text[i] == '\t' ? "t" : text[i] == '\n' ? "n" : &text[i], 1);
    }
    buffer_add_char(out, '\t');
}

void catalog_begin(struct buffer *out, uint64_t base_sequence)
{
    buffer_add_text(out, HEADER);
    add_number(out, base_sequence);
    buffer_add_char(out, '\n');
}

static void describe_position(struct buffer *out, const struct report *report)
{
    struct report_place top = report->top;
    if (top.source && top.source->file) {
        buffer_printf(out, "%s:%u", top.source->file, top.source->line);
    } else if (top.frame && top.frame->module != REPORT_NO_MODULE) {
        const struct report_module *module = &report->modules[top.frame->module];
        buffer_printf(out, "%s+", module->file.path);
        buffer_add_hex(out, top.frame->lookup_pc - module->bias);
    }
}

void catalog_describe(struct buffer *out, const struct report *report, uint64_t bytes)
{
    const char *function = report->top.source ? report->top.source->function ?: "" : "";
    char plain[PLAIN_NAME_SIZE];
    AUTO_BUFFER struct buffer position = {0};
    describe_position(&position, report);
    char id[REPORT_ID_TEXT_SIZE];
    const char *fields[CATALOG_FIELD_COUNT] = {
        [CATALOG_ID] = hex_encode(report->id, WIRE_ID_SIZE, id),
        [CATALOG_SIGNATURE] = report->signature,
        [CATALOG_RUN] = report->run,
        [CATALOG_KIND] = report->kind,
        [CATALOG_TOOL] = report->tool,
        [CATALOG_PROGRAM] = report->process.program,
        [CATALOG_TITLE] = report->title,
        [CATALOG_FUNCTION] =
            strlen(function) < CATALOG_FIELD_MAX ? function : plain_name(function, plain),
        [CATALOG_POSITION] = buffer_text(&position),
    };
    out->failed |= position.failed;
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        add_field(out, fields[i]);
    add_number(out, report->received);
    add_number(out, bytes);
}

void catalog_append(struct buffer *out, struct bytes line, uint64_t bytes,
                    struct catalog_totals *totals)
{
    totals->count++;
    totals->bytes += bytes;
    buffer_add(out, line.data, line.size);
    add_number(out, totals->sequence);
    add_number(out, totals->count);
    add_number(out, totals->bytes);
    buffer_add_text(out, ".\n");
}
