#include "lib/log/dialect/reader.h"

#include <pthread.h>

#include "lib/base/cleanup.h"
#include "lib/log/dialect/dialects.h"

enum {
    RULES_MAX = 64, /* in all dialects: a set of rules is one word */
    OTHER_LINES_MAX = 16,
    MARK_START_SIZE = 3,
    START_HASH_BITS = 14,
};

/* The first that reads a line counts. A tombstone can quote glog's header, and the sanitizers'
 * frames have the loosest form. */
static const struct dialect *const dialects[] = {
    &tombstone_dialect, &ceph_dialect,     &glibc_dialect, &glog_dialect,      &seastar_dialect,
    &kernel_dialect,    &coredump_dialect, &jvm_dialect,   &sanitizer_dialect,
};

static struct {
    struct numbered_rule {
        const struct dialect *dialect;
        const struct line_rule *rule;
    } rules[RULES_MAX];
    uint64_t unmarked;
    struct mark {
        const char *text;
        unsigned rule;
        uint16_t next; /* the next mark whose start has the same hash, or 0 */
    } marks[1 + RULES_MAX * RULE_MARKS_MAX];
    uint16_t first_mark[1 << START_HASH_BITS];
} table;

static uint32_t start_of(const char *text)
{
    const uint8_t *bytes = (const uint8_t *)text;
    return (uint32_t)bytes[0] << 16 | (uint32_t)bytes[1] << 8 | bytes[2];
}

static uint32_t hash_of(uint32_t start)
{
    return (start << 8) * 0x9e3779b1U >> (32 - START_HASH_BITS);
}

static void make_table(void)
{
    unsigned number = 0;
    uint16_t mark_count = 0;
    for (size_t i = 0; i < COUNT_OF(dialects); i++) {
        for (const struct line_rule *rule = dialects[i]->rules; rule->read; rule++, number++) {
            if (number == RULES_MAX)
                abort();
            table.rules[number] = (struct numbered_rule){dialects[i], rule};
            table.unmarked |= (uint64_t)!*rule->marks << number;
            for (size_t j = 0; j < RULE_MARKS_MAX && rule->marks[j]; j++) {
                uint16_t *first = &table.first_mark[hash_of(start_of(rule->marks[j]))];
                table.marks[++mark_count] = (struct mark){rule->marks[j], number, *first};
                *first = mark_count;
            }
        }
    }
}

/* The rules whose marks the text holds. This one pass is all that most lines cost. */
static uint64_t find_marks(struct span text)
{
    uint64_t rules = 0;
    if (span_size(text) < MARK_START_SIZE)
        return rules;
    uint32_t start = start_of(text.at) >> 8;
    for (const char *last = text.at + MARK_START_SIZE - 1; last != text.end; last++) {
        start = start << 8 | (uint8_t)*last;
        uint16_t first = table.first_mark[hash_of(start)];
        if (__builtin_expect(!first, true))
            continue;
        struct span rest = {last + 1 - MARK_START_SIZE, text.end};
        for (uint16_t i = first; i; i = table.marks[i].next)
            if (span_starts(rest, table.marks[i].text))
                rules |= UINT64_C(1) << table.marks[i].rule;
    }
    return rules;
}

static bool try_rule(const struct log_reader *reader, unsigned number, struct log_line *line)
{
    const struct numbered_rule *entry = &table.rules[number];
    bool follows_header = reader->recent == entry->dialect;
    if ((reader->only && reader->only != entry->dialect) ||
        (!*entry->rule->marks && !follows_header))
        return false;
    *line = (struct log_line){.text = line->text,
                              .kind = entry->rule->kind,
                              .dialect = entry->dialect,
                              .start = line->text.at,
                              .follows_header = follows_header,
                              .knows_fault = reader->fault_address,
                              .frames_before = reader->frames};
    return entry->rule->read(line);
}

static void note_header(struct log_reader *reader, struct log_line *line)
{
    if (span_is_empty(line->header.tool))
        line->header.tool = span_of(line->dialect->tool);
    if (reader->frames || reader->recent != line->dialect)
        reader->fault_address = 0;
    reader->recent = line->header.form == FORM_TRACE ? line->dialect : NULL;
    reader->frames = 0;
}

/* Producers that call backtrace() in a signal handler print the interrupted instruction as if it
 * were a return address. */
static void note_frame(struct log_reader *reader, struct log_line *line)
{
    struct place *place = &line->place;
    bool is_fault = place->has_address && place->address == reader->fault_address;
    if (place->is_return && (reader->follows_signal || is_fault)) {
        place->is_return = false;
        place->is_exact = true;
    }
    reader->follows_signal = line->frame.is_signal_return;
    if (line->frame.is_fault)
        reader->fault_address = place->address;
    else
        reader->frames++;
}

void log_read_line(struct log_reader *reader, struct span text, struct log_line *line)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_table);
    line->text = text;
    uint64_t rules = find_marks(text) | (reader->recent ? table.unmarked : 0);
    while (rules && !try_rule(reader, (unsigned)__builtin_ctzll(rules), line))
        rules &= rules - 1;
    if (!rules) {
        line->kind = LINE_TEXT;
        line->dialect = NULL;
    } else if (line->kind == LINE_HEADER) {
        note_header(reader, line);
    } else if (line->kind == LINE_FRAME) {
        note_frame(reader, line);
    }
    bool is_other = reader->recent && line->dialect != reader->recent;
    reader->other_lines = is_other ? reader->other_lines + 1 : 0;
    if (reader->other_lines == OTHER_LINES_MAX)
        *reader = (struct log_reader){.only = reader->only};
}

struct log_line log_line_of(struct span text)
{
    struct log_line line;
    log_read_line(&(struct log_reader){0}, text, &line);
    return line;
}
