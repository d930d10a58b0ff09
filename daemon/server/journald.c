#include "daemon/server/journald.h"

#define SD_JOURNAL_SUPPRESS_LOCATION

#include <inttypes.h>
#include <stdio.h>
#include <syslog.h>
#include <systemd/sd-journal.h>

#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/escape.h"
#include "lib/base/file.h"
#include "lib/base/hash.h"

#define REPORT_MESSAGE_ID "5b1f0c7e9a3d4e62b8c4d17f20e6a953"
#define SUPPRESSED_MESSAGE_ID "c83e6d0241b74f5a9d27e8b3f65a10c4"

enum {
    TEXT_MAX = 16 * 1024,
    FIELDS_MAX = CATALOG_FIELD_COUNT + 5,
};

struct entry {
    struct buffer fields[FIELDS_MAX];
    size_t count;
};

bool journald_has_standard_error(void)
{
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)status.st_dev,
             (uintmax_t)status.st_ino);
    return strcmp(identity, stream) == 0;
}

static struct buffer *add_field(struct entry *entry, const char *name, const char *value)
{
    struct buffer *field = &entry->fields[entry->count++];
    escape_format(field, "%s=%s", name, value);
    return field;
}

/* Empties the entry, and returns whether it was sent. */
static bool send_entry(struct entry *entry, const char *message_id, int priority)
{
    add_field(entry, "MESSAGE_ID", message_id);
    add_field(entry, "SYSLOG_IDENTIFIER", "symd");
    buffer_add_decimal(add_field(entry, "PRIORITY", ""), (uint64_t)priority);
    struct iovec pieces[FIELDS_MAX];
    bool whole = true;
    for (size_t i = 0; i < entry->count; i++) {
        pieces[i] = (struct iovec){entry->fields[i].data, entry->fields[i].size};
        whole &= !entry->fields[i].failed;
    }
    bool sent = whole && sd_journal_sendv(pieces, (int)entry->count) >= 0;
    while (entry->count)
        buffer_deinit(&entry->fields[--entry->count]);
    return sent;
}

static void summarize(struct buffer *message, const struct catalog_entry *report)
{
    const char *program = file_base_name(report->fields[CATALOG_PROGRAM]);
    const char *const parts[][2] = {
        {"", program},
        {*program ? ": " : "", report->fields[CATALOG_TITLE]},
        {" in ", report->fields[CATALOG_FUNCTION]},
        {" at ", report->fields[CATALOG_POSITION]},
    };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (*parts[i][1])
            escape_format(message, "%s%s", parts[i][0], parts[i][1]);
    buffer_printf(message, " (report %.12s)", report->fields[CATALOG_ID]);
}

static bool send_report(const struct catalog_entry *report, const struct buffer *text)
{
    static const char *const names[CATALOG_FIELD_COUNT] = {
        [CATALOG_ID] = "SYMD_ID",
        [CATALOG_SIGNATURE] = "SYMD_SIGNATURE",
        [CATALOG_RUN] = "SYMD_RUN",
        [CATALOG_KIND] = "SYMD_KIND",
        [CATALOG_TOOL] = "SYMD_TOOL",
        [CATALOG_PROGRAM] = "SYMD_PROGRAM",
        [CATALOG_TITLE] = "SYMD_TITLE",
        [CATALOG_FUNCTION] = "SYMD_FUNCTION",
        [CATALOG_POSITION] = "SYMD_POSITION",
        [CATALOG_TEST] = "SYMD_TEST",
        [CATALOG_INPUT] = "SYMD_INPUT",
    };
    struct entry entry = {0};
    summarize(add_field(&entry, "MESSAGE", ""), report);
    for (size_t i = 0; i < CATALOG_FIELD_COUNT; i++)
        if (names[i] && *report->fields[i])
            add_field(&entry, names[i], report->fields[i]);
    struct buffer *field = add_field(&entry, "SYMD_TEXT", "");
    escape_bytes(field, ESCAPE_LINES, text->data, text->size < TEXT_MAX ? text->size : TEXT_MAX);
    if (text->size > TEXT_MAX)
        buffer_add_text(field, "\n[cut short: symctl show has it whole]\n");
    return send_entry(&entry, REPORT_MESSAGE_ID, LOG_ERR);
}

void journald_flush(struct server *server)
{
    struct journald *journald = server->journald;
    ev_timer_stop(server->loop, &journald->minute);
    if (journald->suppressed_now) {
        struct entry entry = {0};
        buffer_printf(add_field(&entry, "MESSAGE", ""),
                      "%" PRIu64 " more reports were stored, past journald_per_minute",
                      journald->suppressed_now);
        buffer_add_decimal(add_field(&entry, "SYMD_SUPPRESSED", ""), journald->suppressed_now);
        send_entry(&entry, SUPPRESSED_MESSAGE_ID, LOG_WARNING);
    }
    journald->written_now = journald->suppressed_now = 0;
    memset(journald->recent_bugs, 0, sizeof journald->recent_bugs);
}

static void on_minute_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    journald_flush(ev_userdata(loop));
}

/* Repeats may use half of a minute's entries, so that a flood of one bug does not hide another. */
static bool has_room(struct server *server, const char *signature)
{
    struct journald *journald = server->journald;
    uint64_t bug = hash_bytes(signature, strlen(signature));
    uint64_t *recent = &journald->recent_bugs[bug % JOURNALD_RECENT_BUGS];
    uint64_t limit = server->settings.journald_per_minute / (*recent == bug ? 2 : 1);
    *recent = bug;
    return journald->written_now < limit;
}

void journald_add(struct server *server, const struct store_item *item)
{
    struct journald *journald = server->journald;
    uint64_t choice = server->settings.journald;
    if (choice == SETTINGS_AUTO ? !journald->by_default : choice == SETTINGS_NO)
        return;
    if (!ev_is_active(&journald->minute)) {
        ev_timer_init(&journald->minute, on_minute_over, 60, 0);
        ev_timer_start(server->loop, &journald->minute);
    }
    if (has_room(server, item->entry.fields[CATALOG_SIGNATURE]) &&
        send_report(&item->entry, &item->text)) {
        journald->written++;
        journald->written_now++;
    } else {
        journald->suppressed++;
        journald->suppressed_now++;
    }
}
