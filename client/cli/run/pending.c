#include "client/cli/run/pending.h"

#include <inttypes.h>
#include <signal.h>

#include "client/cli/present/excerpt.h"
#include "client/cli/run/fuzzer.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/finish/finish.h"
#include "lib/local/local_cache.h"
#include "lib/raw/run_link.h"
#include "lib/report/message.h"

enum {
    WHOLE_PAUSE_MS = 300,
    LOG_SIZE_MAX = 64 * 1024 * 1024,
    KEPT_BYTES_MAX = 256 * 1024 * 1024, /* of reports' text; past it, no copy is kept */
    OWN_DESCRIPTORS = 32,
};

struct pending_report {
    TAILQ_ENTRY(pending_report) link;
    uint8_t id[WIRE_ID_SIZE]; /* as its process made it */
    struct report report;
    struct buffer log;
    struct buffer later_text; /* to be printed after it */
    size_t descriptors;
    uint32_t pid;
    uint64_t due; /* 0 while more must follow */
    bool is_shown, is_submitted, is_of_fuzzer;
};

/* A report that its process has printed is stored under an id that ends in zeros. So only the bytes
 * before those tell which report it is. */
#define KEY_SIZE (WIRE_ID_SIZE - RUN_SHOWN_MARK_SIZE)

void pending_init(struct pending *pending, struct daemon_link *link, const char *run,
                  const char *folder, bool is_quiet)
{
    *pending = (struct pending){.link = link, .run = run, .folder = folder, .is_quiet = is_quiet};
    TAILQ_INIT(&pending->growing);
    TAILQ_INIT(&pending->submitted);
    uint64_t limit = file_raise_descriptor_limit(UINT64_MAX);
    if (limit > OWN_DESCRIPTORS)
        pending->descriptors_max = (size_t)(limit - OWN_DESCRIPTORS) / 2;
}

/* Closes the modules' files past the first `allowed`. The daemon then goes by their paths. */
static void limit_descriptors(struct pending *pending, struct pending_report *entry, size_t allowed)
{
    pending->descriptors -= entry->descriptors;
    entry->descriptors = 0;
    for (size_t i = 0; i < entry->report.module_count; i++) {
        int *fd = &entry->report.modules[i].file.fd;
        if (entry->descriptors == allowed)
            cleanup_close(fd);
        entry->descriptors += *fd >= 0;
    }
    pending->descriptors += entry->descriptors;
}

static size_t descriptors_left(const struct pending *pending, const struct pending_report *entry)
{
    return pending->descriptors_max - (pending->descriptors - entry->descriptors);
}

static void destroy(struct pending *pending, struct pending_report *entry)
{
    TAILQ_REMOVE(entry->is_submitted ? &pending->submitted : &pending->growing, entry, link);
    table_remove(&pending->by_id, entry->id, KEY_SIZE);
    pending->descriptors -= entry->descriptors;
    pending->kept_bytes -= entry->is_submitted ? entry->report.log.size : 0;
    report_deinit(&entry->report);
    buffer_deinit(&entry->log);
    buffer_deinit(&entry->later_text);
    free(entry);
}

void pending_deinit(struct pending *pending)
{
    for (struct pending_report *entry;
         (entry = TAILQ_FIRST(&pending->growing) ?: TAILQ_FIRST(&pending->submitted));)
        destroy(pending, entry);
    table_deinit(&pending->by_id);
}

static void print(const struct pending *pending, struct bytes text)
{
    int turn = text.size ? run_link_take_turn(pending->folder, STDERR_FILENO) : -1;
    file_write_all(STDERR_FILENO, text.data, text.size);
    run_link_end_turn(turn);
}

static void send_to_daemon(struct pending *pending, struct pending_report *entry)
{
    daemon_link_open_modules(&entry->report, descriptors_left(pending, entry) - entry->descriptors);
    daemon_link_submit(pending->link, &entry->report);
    limit_descriptors(pending, entry, 0);
}

static void submit(struct pending *pending, struct pending_report *entry)
{
    struct report *report = &entry->report;
    memcpy(report->id, entry->id, entry->is_shown ? KEY_SIZE : WIRE_ID_SIZE);
    report->run = pending->run;
    report->process.pid = report->process.pid ?: entry->pid;
    report->arena.failed |= entry->log.failed;
    report->log = buffer_bytes(&entry->log);
    excerpt_note_line(report);
    if (entry->is_of_fuzzer)
        fuzzer_find_input(report);
    send_to_daemon(pending, entry);

    TAILQ_REMOVE(&pending->growing, entry, link);
    TAILQ_INSERT_TAIL(&pending->submitted, entry, link);
    entry->is_submitted = true;
    if (pending->kept_bytes + report->log.size > KEPT_BYTES_MAX) {
        buffer_deinit(&entry->log);
        report->log = (struct bytes){0};
        report_fail(report, -ENOBUFS, "too many reports wait for the daemon");
    }
    pending->kept_bytes += report->log.size;
}

static struct pending_report *create(struct pending *pending, const struct run_message *message)
{
    struct pending_report *entry = calloc(1, sizeof *entry);
    if (!entry ||
        table_put(&pending->by_id, memcpy(entry->id, message->id, WIRE_ID_SIZE), KEY_SIZE, entry)) {
        log_error(-ENOMEM, "a report of pid %" PRIu32 " is not stored", message->part.pid);
        pending->lost++;
        free(entry);
        return NULL;
    }
    entry->report = report_empty();
    entry->pid = message->part.pid;
    TAILQ_INSERT_TAIL(&pending->growing, entry, link);
    return entry;
}

static void add_log(struct bytes records, struct buffer *out)
{
    struct cursor rest = cursor_over(records), fields;
    while (wire_next_of_type(&rest, WIRE_LOG, &fields))
        if (out->size + cursor_left(&fields) <= LOG_SIZE_MAX)
            buffer_add(out, fields.at, cursor_left(&fields));
}

static void take_text(struct pending *pending, struct pending_report *entry, struct bytes records)
{
    AUTO_BUFFER struct buffer text = {0};
    add_log(records, entry ? &entry->later_text : &text);
    print(pending, buffer_bytes(&text));
}

void pending_take(struct pending *pending, const struct run_message *message)
{
    const struct run_part *part = &message->part;
    struct pending_report *entry = table_get(&pending->by_id, message->id, KEY_SIZE);
    if (part->kind == RUN_PART_TEXT) {
        take_text(pending, entry, message->records);
        return;
    }
    if (!entry && part->detail & RUN_PART_FIRST)
        entry = create(pending, message);
    if (!entry || entry->is_submitted)
        return;
    report_from_records(&entry->report, message->records, message->fds, message->fd_count);
    limit_descriptors(pending, entry, descriptors_left(pending, entry));
    add_log(message->records, &entry->log);
    entry->is_shown = part->detail & RUN_PART_SHOWN;
    entry->is_of_fuzzer = part->detail & RUN_PART_FUZZER;
    entry->due = part->kind == RUN_PART_WHOLE ? transport_deadline(WHOLE_PAUSE_MS) : 0;
    if (part->kind == RUN_PART_LAST)
        submit(pending, entry);
}

int pending_submit_due(struct pending *pending, bool all)
{
    uint64_t now = transport_deadline(0), first = UINT64_MAX;
    for (struct pending_report *entry = TAILQ_FIRST(&pending->growing), *next; entry;
         entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (all || (entry->due && entry->due <= now))
            submit(pending, entry);
        else if (entry->due && entry->due < first)
            first = entry->due;
    }
    return first == UINT64_MAX ? -1 : (int)((first - now) / 1000000) + 1;
}

bool pending_expects_more(const struct pending *pending)
{
    const struct pending_report *entry;
    TAILQ_FOREACH(entry, &pending->growing, link)
    if (!entry->due && (pid_t)entry->pid > 0 && (kill((pid_t)entry->pid, 0) == 0 || errno == EPERM))
        return true;
    return false;
}

/* Finishes the report as the daemon would have, with an index in memory if the disk is full. */
static void print_from_copy(const struct pending *pending, struct report *report)
{
    AUTO_CACHE struct cache *cache = NULL;
    AUTO_BUFFER struct buffer text = {0}, json = {0};
    bool is_finished = report_prepare(report) == 0 &&
                       local_cache_open((struct cache_options){0}, &cache) == 0 &&
                       report_finish_now(report, cache, &text, &json) == 0;
    print(pending, is_finished ? buffer_bytes(&text) : report->log);
}

static void settle(struct pending *pending, struct pending_report *entry, bool is_printed)
{
    if (!is_printed && !entry->is_shown && !pending->is_quiet)
        print_from_copy(pending, &entry->report);
    print(pending, buffer_bytes(&entry->later_text));
}

bool pending_is_stored(struct pending *pending, const char *id, bool is_printed)
{
    uint8_t key[KEY_SIZE];
    struct pending_report *entry = strlen(id) >= 2 * KEY_SIZE && hex_decode(id, 2 * KEY_SIZE, key)
                                       ? table_get(&pending->by_id, key, KEY_SIZE)
                                       : NULL;
    if (entry) {
        settle(pending, entry, is_printed);
        destroy(pending, entry);
    }
    return entry;
}

bool pending_was_shown(const char *id)
{
    size_t length = strlen(id), digits = 2 * RUN_SHOWN_MARK_SIZE;
    return length >= digits && strspn(id + length - digits, "0") == digits;
}

void pending_submit_again(struct pending *pending)
{
    struct pending_report *entry;
    TAILQ_FOREACH(entry, &pending->submitted, link)
    if (report_check(&entry->report) == 0)
        send_to_daemon(pending, entry);
}

void pending_give_up(struct pending *pending)
{
    for (struct pending_report *entry; (entry = TAILQ_FIRST(&pending->submitted));) {
        const struct report *report = &entry->report;
        const char *why = report->error ?: pending->link->last_failure ?: "the daemon lost it";
        settle(pending, entry, false);
        log_message("the report of %s (pid %" PRIu32 ") is not stored: %s", report->process.program,
                    entry->pid, why);
        run_link_tell_uncaptured(RUN_UNCAPTURED_NOT_STORED, report->process.program, -1);
        pending->lost++;
        destroy(pending, entry);
    }
}
