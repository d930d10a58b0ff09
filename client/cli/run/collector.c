#include "client/cli/run/collector.h"

#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#include "client/cli/present/excerpt.h"
#include "client/cli/run/blind.h"
#include "client/cli/run/fuzzer.h"
#include "client/cli/run/pending.h"
#include "client/cli/run/reader.h"
#include "client/cli/run/survivors.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/base/span.h"
#include "lib/raw/run_link.h"

enum {
    SURVIVOR_LOOK_MS = 10,
    /* A daemon that is short of descriptors, memory or disk tries again every second. */
    DAEMON_RETRY_MS = 1200,
    /* A run that is no gate only waits for a process that has just been told to end. */
    SHORT_LINGER_MICROSECONDS = 250 * 1000,
};

struct collector {
    struct collection *collection;
    struct reader reader;
    struct pending pending;
    struct blind_spots blind;
    struct daemon_watch watch;
};

static void submit(void *context, struct report *report)
{
    struct collection *collection = context;
    daemon_link_open_modules(report, collection->spare_descriptors);
    daemon_link_submit(&collection->link, report);
}

/* A finished report says why a module gave no names, but text that is printed as it came cannot. */
static void explain_raw_frames(const struct report *report)
{
    for (size_t i = 0; i < report->module_count; i++) {
        const struct module_file *file = &report->modules[i].file;
        AUTO_BUFFER struct buffer common = {0}, thread = {0};
        buffer_printf(&common, "  (%s+0x", file->path);
        buffer_printf(&thread, " <null> <null> (%s+0x", file_base_name(file->path));
        if (file->unverified && (span_find(span_over(report->log), buffer_text(&common)) ||
                                 span_find(span_over(report->log), buffer_text(&thread))))
            log_message("no names for %s: it was replaced while in use, or could not be checked",
                        file->path);
    }
}

static void take_finding(struct collector *collector, struct finding *finding)
{
    if (finding->kind == FINDING_BLIND) {
        blind_spots_add(&collector->blind, finding, &collector->collection->recording);
        finding_destroy(finding);
        return;
    }
    if (finding->kind == FINDING_REPORT) {
        finding->report.run = collector->collection->run_id;
        blind_spots_check_report(&collector->blind, finding, &collector->collection->recording);
        excerpt_note_line(&finding->report);
        if (finding->is_shown)
            explain_raw_frames(&finding->report);
        if (finding->is_of_fuzzer)
            fuzzer_find_input(&finding->report);
    }
    pending_take(&collector->pending, finding);
}

/* For a report that did not come through the mailbox. An inner run prints its own. */
static bool was_shown_by_others(const struct collection *collection,
                                const struct catalog_entry *entry)
{
    AUTO_REPORT struct report report = report_empty();
    if (entry->fields[CATALOG_RUN][strlen(collection->run_id)])
        return true;
    return !collection->verdict.options.quiet && entry->state == CATALOG_STORED &&
           store_load(&collection->follower.store, entry->fields[CATALOG_ID], REPORT_FINISHED,
                      &report) == 0 &&
           report_find_note(&report, PRINTED_NOTE);
}

static int take_stored(void *context, const struct catalog_entry *entry)
{
    struct collector *collector = context;
    struct collection *collection = collector->collection;
    struct finding *own = pending_find(&collector->pending, entry->fields[CATALOG_ID]);
    bool was_shown = own ? own->is_shown : was_shown_by_others(collection, entry);
    bool is_printed =
        verdict_add(&collection->verdict, &collection->follower.store, entry, was_shown);
    if (own)
        pending_settle(&collector->pending, own, is_printed);
    else if (!is_printed && entry->state == CATALOG_COUNTED)
        log_message("%s: %s is counted and not stored, since bug %s has enough reports",
                    entry->fields[CATALOG_PROGRAM], entry->fields[CATALOG_TITLE],
                    entry->fields[CATALOG_SIGNATURE]);
    return 0;
}

static int follow(struct collector *collector)
{
    return follower_poll(&collector->collection->follower, take_stored, collector);
}

static void take_findings(struct collector *collector)
{
    eventfd_read(collector->reader.event, &(eventfd_t){0});
    for (struct finding *finding; (finding = reader_take(&collector->reader));)
        take_finding(collector, finding);
}

/* Sleeps until something happens, for at most `limit_ms`, and deals with it. False if that was the
 * end of `lifeline`. Each may be -1. */
static bool take_turn(struct collector *collector, int lifeline, int limit_ms)
{
    struct collection *collection = collector->collection;
    daemon_link_watch(&collection->link, &collector->watch,
                      !TAILQ_EMPTY(&collector->pending.reports));
    struct pollfd watched[3 + LISTENER_WATCHED_MAX] = {
        {.fd = lifeline},
        {.fd = collector->watch.connection, .events = POLLIN},
        {.fd = collector->reader.event, .events = POLLIN}};
    poll(watched, 3 + listener_watch(&collection->listener, watched + 3), limit_ms);
    listener_answer_door(&collection->listener);
    if (watched[2].revents)
        take_findings(collector);
    if (watched[1].revents) {
        daemon_watch_read(&collector->watch);
        follow(collector);
    }
    return !watched[0].revents;
}

/* Returns whether the store now has all that was submitted. */
static bool catch_up(struct collector *collector, int wait_error)
{
    return follow(collector) == 0 && wait_error == 0;
}

/* A daemon that is short of something says so at once, though the shortage may be over in a moment.
 * So it is asked again for as long as it stores more of the run's reports. */
static int wait_out_shortage(struct collector *collector)
{
    struct collection *collection = collector->collection;
    for (size_t stored = SIZE_MAX;;) {
        int error = daemon_link_try_to_wait(&collection->link, WIRE_SELECT_RUN, collection->run_id);
        if (error != -EAGAIN || follow(collector) < 0 || collection->follower.seen.count == stored)
            return error;
        stored = collection->follower.seen.count;
        poll(NULL, 0, DAEMON_RETRY_MS);
    }
}

/* The store may have been full or removed for a while, so what it lacks gets a second chance. */
static bool store_all(struct collector *collector)
{
    struct collection *collection = collector->collection;
    struct daemon_link *link = &collection->link;
    bool has_all = catch_up(collector, wait_out_shortage(collector));
    if (!has_all || !TAILQ_EMPTY(&collector->pending.reports)) {
        pending_submit_again(&collector->pending);
        has_all = catch_up(collector, daemon_link_wait(link, WIRE_SELECT_RUN, collection->run_id));
    }
    pending_give_up(&collector->pending,
                    link->last_failure ? link->last_failure : "the daemon lost it");
    return has_all && collection->follower.store.directory >= 0 && !collector->pending.lost;
}

static int find_survivor(const struct collector *collector, int after, struct buffer *program)
{
    struct listener *listener = &collector->collection->listener;
    struct survivor_search search = {collector->collection->run_id, buffer_text(&listener->folder),
                                     listener_has_processes(listener)};
    buffer_clear(program);
    int pid = survivor_find(&search, after, program);
    /* A daemon that forks and exits while /proc is listed can slip through one search. */
    return pid || !search.is_mailbox_held ? pid : survivor_find(&search, after, program);
}

/* A sanitized process can have a finding for as long as it lives, and leaks are found at its end.
 * The run goes on hearing them while it waits. */
static void wait_for_survivors(struct collector *collector)
{
    struct collection *collection = collector->collection;
    bool is_gate = collection->verdict.options.error_status;
    uint64_t start = clock_monotonic(), limit = SHORT_LINGER_MICROSECONDS;
    if (is_gate) {
        limit = MIN(collection->linger_seconds, UINT32_MAX) * MICROSECONDS_PER_SECOND;
        listener_wait_for_processes(&collection->listener);
    }
    if (collection->recording.record.status == RUN_UNFINISHED)
        return;
    AUTO_BUFFER struct buffer program = {0};
    int pid;
    while ((pid = find_survivor(collector, 0, &program)) && clock_monotonic() - start < limit)
        while (survivor_is_alive(pid) && clock_monotonic() - start < limit)
            take_turn(collector, -1, SURVIVOR_LOOK_MS);
    for (int named = 0; pid && named < RUN_REASONS_MAX; named++) {
        recording_add_blind(&collection->recording, "%s outlived the run, and has a sanitizer",
                            buffer_text(&program));
        if (is_gate)
            log_message("%s (pid %d) has a sanitizer, and is still alive %" PRIu64
                        " s after the command: have the command wait for it, or raise --linger",
                        buffer_text(&program), pid, collection->linger_seconds);
        pid = find_survivor(collector, pid, &program);
    }
}

/* The processes of a run inside another are the outer one's too. */
static void count_watched(struct collection *collection)
{
    uint32_t watched = __atomic_load_n(&collection->listener.mailbox->watched, __ATOMIC_RELAXED);
    collection->recording.record.watched = watched;
    if (watched && !run_mailbox)
        run_link_open();
    if (run_mailbox)
        __atomic_fetch_add(&run_mailbox->watched, watched, __ATOMIC_RELAXED);
}

static void finish(struct collector *collector)
{
    struct collection *collection = collector->collection;
    struct recording *recording = &collection->recording;
    wait_for_survivors(collector);
    reader_stop(&collector->reader);
    while (!collector->reader.is_done)
        take_turn(collector, -1, -1);
    take_findings(collector);
    size_t lost = reader_finish(&collector->reader);
    if (lost) {
        log_message(
            "%zu pieces of reports are lost: the run was held up, and its mailbox holds %d KiB",
            lost, RUN_RING_SIZE / 1024);
        recording_add_blind(recording, "pieces of reports were lost");
    }
    cleanup_close(&collector->watch.connection);
    bool has_all = store_all(collector);
    if (!has_all)
        recording_add_blind(recording, "some reports could not be stored or read back");
    if (lost || !has_all)
        blind_tell_outer_run();
    if (collection->verdict.grouping.arena.failed)
        recording_add_blind(recording, "there was no memory to count its reports");
    count_watched(collection);
    recording_finish(recording, collection->link.paths.state, &collection->verdict.grouping);
}

/* A job that was built without its sanitizer is as clean as any, and only this line tells. */
static void say_watched(const struct verdict_options *options, const struct run_record *record)
{
    if (options->error_status && !options->no_summary && !record->reports)
        log_message("no reports in run %s; %" PRIu64 " watched", record->id, record->watched);
}

int collector_run(struct collection *collection, int lifeline)
{
    bool is_quiet = collection->verdict.options.quiet;
    struct collector collector = {.collection = collection,
                                  .pending = {.submit = submit,
                                              .print = reader_print,
                                              .context = collection,
                                              .is_quiet = is_quiet},
                                  .watch = {.connection = -1}};
    collection->link.replaces_daemon = true;
    collection->spare_descriptors = file_raise_descriptor_limit(UINT64_MAX) / 8;
    pending_init(&collector.pending);
    if (reader_start(&collector.reader, collection->listener.mailbox, collection->link.paths.socket,
                     is_quiet) < 0)
        return EXIT_CANNOT_CHECK;
    while (take_turn(&collector, lifeline, -1))
        continue;
    struct run_record *record = &collection->recording.record;
    uint8_t command_status;
    if (read(lifeline, &command_status, sizeof command_status) == sizeof command_status)
        record->status = command_status;
    finish(&collector);
    collection->verdict.is_incomplete = record->blind_count || collection->recording.arena.failed;
    blind_spots_deinit(&collector.blind);
    int status =
        verdict_finish(&collection->verdict, &collection->follower.store, collection->run_id);
    say_watched(&collection->verdict.options, record);
    return status < 0 ? EXIT_CANNOT_CHECK : status;
}
