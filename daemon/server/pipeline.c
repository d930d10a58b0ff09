#include "daemon/server/pipeline.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "daemon/server/checkpoint.h"
#include "daemon/server/connection.h"
#include "daemon/server/finisher.h"
#include "daemon/server/flusher.h"
#include "daemon/server/indexing.h"
#include "daemon/server/journald.h"
#include "daemon/server/publisher.h"
#include "daemon/server/set_aside.h"
#include "daemon/server/state.h"
#include "lib/base/cleanup.h"
#include "lib/base/clock.h"
#include "lib/base/hash.h"
#include "lib/base/hex.h"
#include "lib/base/log.h"
#include "lib/finish/finish.h"
#include "lib/finish/leaks.h"
#include "lib/report/mask.h"
#include "lib/report/message.h"

enum {
    /* A report that was in hand when this many servers died is set aside. */
    ATTEMPTS_MAX = 5,
    /* With more reports than this waiting for the disk, acknowledgements are held back for a
     * moment, which slows a flood to the pace of the store. */
    PUBLISHER_BACKLOG_MAX = 256,
};
static const double hold_seconds = 0.1;
static const double retry_seconds = 1;

static void resume(struct server *server, struct acquisition *acquisition);
static int add_parts(struct server *server, struct task *whole);

static struct task *create_task(const uint8_t id[WIRE_ID_SIZE], uint64_t received)
{
    struct task *task = calloc(1, sizeof *task);
    if (task) {
        memcpy(task->id, id, WIRE_ID_SIZE);
        task->received = received;
        task->started = clock_monotonic();
        task->report = report_empty();
    }
    return task;
}

static void destroy_task(struct task *task)
{
    report_deinit(&task->report);
    store_item_deinit(&task->item);
    free(task);
}

static void enlist(struct server *server, struct task *task, uint64_t serial)
{
    struct pipeline *pipeline = server->pipeline;
    task->serial = serial;
    TAILQ_INSERT_TAIL(&pipeline->tasks, task, link);
    pipeline->count++;
    server->journaled_count++;
    server->pending_bytes += task->ticket.size;
}

static void acknowledge(struct server *server, struct task *task)
{
    if (!task->unanswered)
        return;
    flusher_acknowledge(server, task->unanswered, task->flush, task->started);
    task->unanswered = NULL;
}

static void end_task(struct server *server, struct task *task)
{
    struct pipeline *pipeline = server->pipeline;
    acknowledge(server, task);
    TAILQ_REMOVE(&pipeline->tasks, task, link);
    table_remove(&pipeline->by_id, task->id, WIRE_ID_SIZE);
    pipeline->count--;
    server->pending_bytes -= task->ticket.size;
    server->on_progress(server, task);
    destroy_task(task);
    server_touch(server);
}

static void end_without_report(struct server *server, struct task *task)
{
    journal_complete(server->journal, &task->ticket, 1);
    server->journaled_count--;
    end_task(server, task);
}

/* For want of memory, descriptors or disk. The report waits in the journal, and holds none. */
static void stall(struct server *server, struct task *task, int error)
{
    char id[REPORT_ID_TEXT_SIZE];
    if (!server->pipeline->stalled_count++)
        log_error(error, "report %s stays in the journal for now",
                  hex_encode(task->id, WIRE_ID_SIZE, id));
    task->stalled = error;
    report_deinit(&task->report);
    acknowledge(server, task);
    server->on_progress(server, task);
    if (!ev_is_active(&server->pipeline->retry))
        ev_timer_again(server->loop, &server->pipeline->retry);
}

static int decode(const struct server *server, struct task *task, struct bytes message, int *fds,
                  size_t fd_count)
{
    struct report *report = &task->report;
    memcpy(report->id, task->id, WIRE_ID_SIZE);
    report->received = task->received;
    task->acquisition = (struct acquisition){.report = report, .resume = resume};
    struct bytes records = {message.data + WIRE_HEADER_SIZE, message.size - WIRE_HEADER_SIZE};
    int error = report_from_records(report, records, fds, fd_count);
    snprintf(task->run, sizeof task->run, "%s", report->run);
    task->may_be_counted = server->settings.retention.per_bug != STORE_UNLIMITED;
    if (task->may_be_counted)
        hash_bytes_wide(records.data, records.size, task->digest);
    const char *ignored = server->settings.ignored_frames;
    if (*ignored)
        report->ignored_frames = arena_copy_text(&report->arena, ignored, strlen(ignored));
    report->names_budget = FINISHER_FROM_NAMES;
    task->is_prepared = message.size < FINISHER_FROM_SIZE || !report->log.size;
    return error < 0 || !task->is_prepared ? error : report_prepare(report);
}

/* Sets the entry of a report whose bug is only being counted. Returns 1, or 0 for another. */
static int describe_if_counted(struct server *server, struct task *task)
{
    struct store_item *item = &task->item;
    struct repeats *repeats = &server->pipeline->repeats;
    const struct catalog_entry *known = repeats_find(repeats, task->digest);
    if (known && publisher_is_counting(server->publisher, known->fields[CATALOG_SIGNATURE])) {
        char id[REPORT_ID_TEXT_SIZE];
        item->entry = *known;
        item->entry.fields[CATALOG_ID] = hex_encode(task->id, WIRE_ID_SIZE, id);
        item->entry.received = task->received;
        return catalog_entry_keep(&item->entry, &item->fields) ?: 1;
    }
    int error = report_finish(&task->report, server->cache, NULL, NULL);
    if (error < 0 || !publisher_is_counting(server->publisher, task->report.signature) ||
        (error = store_item_describe(item, &task->report)) < 0)
        return error;
    if (task->report.leak_count < 2)
        repeats_add(repeats, task->digest, &item->entry);
    return 1;
}

/* Adjust, look up, fill and render. */
static int finish(struct server *server, struct acquisition *acquisition)
{
    struct task *task = (struct task *)acquisition;
    int result = task->may_be_counted ? describe_if_counted(server, task) : 0;
    if (result == 0)
        result = report_finish(&task->report, server->cache, &task->item.text, &task->item.json)
                     ?: store_item_describe(&task->item, &task->report);
    return result < 0 ? result : 0;
}

/* For a report that proves to be past a limit only after it was acknowledged. */
static int set_aside(struct server *server, const struct task *task)
{
    AUTO_FREE uint8_t *message = malloc(task->ticket.size);
    int error = message ? journal_read(&task->ticket, message) : -ENOMEM;
    return error
               ?: set_aside_bytes(server, (struct bytes){message, task->ticket.size},
                                  task->report.error);
}

static void on_finished(struct server *server, struct task *task, int error)
{
    if (error == 0)
        error = add_parts(server, task);
    if (error == 0) {
        /* One without text is kept, in case its bug has room after all, but its files are not. */
        for (size_t i = 0; i < task->report.module_count; i++)
            cleanup_close(&task->report.modules[i].file.fd);
        if (task->item.json.size)
            report_deinit(&task->report);
        task->item.may_be_old = task->recovered;
        if (publisher_add(server->publisher, task))
            acknowledge(server, task);
    } else if (task->report.error && error != -ENOMEM && (error = set_aside(server, task)) == 0) {
        end_without_report(server, task);
    } else {
        store_item_deinit(&task->item);
        stall(server, task, error);
    }
}

static void advance(struct server *server, struct task *task)
{
    task_mark_in_hand(task, true);
    int error = task->ticket.size >= FINISHER_FROM_SIZE
                    ? -EFBIG
                    : indexing_run(server, &task->acquisition, finish);
    task_mark_in_hand(task, false);
    if (error == -EFBIG)
        finisher_add(server, task);
    else if (error != -EAGAIN)
        on_finished(server, task, error);
}

static void resume(struct server *server, struct acquisition *acquisition)
{
    advance(server, (struct task *)acquisition);
}

void pipeline_published(struct server *server, struct task *task)
{
    if (task->outcome == -ENODATA && !task->item.json.size) {
        task->may_be_counted = false;
        advance(server, task);
        return;
    }
    server->pipeline->store_error =
        task->outcome < 0 && !task->item.is_too_large ? task->outcome : 0;
    if (task->outcome < 0) {
        stall(server, task, task->outcome);
        return;
    }
    if (task->outcome == STORE_KNOWN) {
        server->statistics.duplicates++;
    } else if (task->outcome == STORE_COUNTED) {
        server->statistics.counted++;
    } else {
        server->statistics.written++;
        journald_add(server, &task->item);
        latency_add(&server->statistics.to_store, clock_monotonic() - task->started);
    }
    checkpoint_add(server, task);
    end_task(server, task);
}

/* Goes on with a task that has only its journal entry. */
static void restart(struct server *server, struct task *task, struct bytes message, int *fds,
                    size_t fd_count)
{
    const char *fault = "servers died of it again and again";
    int error = -EINVAL;
    if (task->ticket.attempts < ATTEMPTS_MAX) {
        task_mark_in_hand(task, true);
        error = decode(server, task, message, fds, fd_count);
        task_mark_in_hand(task, false);
        fault = task->report.error;
    }
    if (error == 0)
        advance(server, task);
    else if (error != -ENOMEM && (error = set_aside_bytes(server, message, fault)) == 0)
        end_without_report(server, task);
    else
        stall(server, task, error);
}

struct splitting {
    struct server *server;
    const struct task *whole;
};

/* A part has the whole report's serial, so whoever waits for that waits for the part too. */
static int add_part(void *context, struct bytes message, const int *fds, size_t fd_count)
{
    const struct splitting *splitting = context;
    struct server *server = splitting->server;
    struct wire_header header;
    wire_get_header(message, &header);
    if (pipeline_knows(server, header.id))
        return 0;
    struct task *task = create_task(header.id, splitting->whole->received);
    if (!task)
        return -ENOMEM;
    int error = table_put(&server->pipeline->by_id, task->id, WIRE_ID_SIZE, task);
    if (error == 0)
        error = journal_append(server->journal, task->received, message, &task->ticket);
    if (error < 0) {
        table_remove(&server->pipeline->by_id, task->id, WIRE_ID_SIZE);
        destroy_task(task);
        return error;
    }
    task->recovered = splitting->whole->recovered;
    enlist(server, task, splitting->whole->serial);
    server->statistics.received++;
    flusher_request(server);
    int copies[WIRE_DESCRIPTORS_MAX];
    for (size_t i = 0; i < fd_count; i++)
        copies[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, 0);
    restart(server, task, message, copies, fd_count);
    while (fd_count)
        cleanup_close(&copies[--fd_count]);
    return 0;
}

/* Each further leak in a report is journaled as a report of its own, before the whole is stored. */
static int add_parts(struct server *server, struct task *whole)
{
    return leaks_make_parts(&whole->report, add_part, &(struct splitting){server, whole});
}

static void retry(struct server *server, struct task *task)
{
    task->stalled = 0;
    server->pipeline->stalled_count--;
    if (task->item.json.size) {
        publisher_add(server->publisher, task);
        return;
    }
    AUTO_FREE uint8_t *message = malloc(task->ticket.size);
    int error = message ? journal_read(&task->ticket, message) : -ENOMEM;
    if (error < 0)
        stall(server, task, error);
    else
        restart(server, task, (struct bytes){message, task->ticket.size}, NULL, 0);
}

static void on_retry_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    ev_timer_stop(loop, timer);
    for (struct task *task = TAILQ_FIRST(&server->pipeline->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        if (task->stalled)
            retry(server, task);
    }
}

void pipeline_adopt(struct server *server, const struct journal_entry *entry)
{
    struct pipeline *pipeline = server->pipeline;
    struct wire_header header;
    wire_get_header(entry->message, &header);
    if (table_get(&pipeline->by_id, header.id, WIRE_ID_SIZE)) {
        server->statistics.duplicates++;
        journal_complete(server->journal, &entry->ticket, 1);
        return;
    }
    struct task *task = create_task(header.id, entry->received);
    if (!task || table_put(&pipeline->by_id, task->id, WIRE_ID_SIZE, task) < 0) {
        free(task);
        log_error(-ENOMEM, "a report stays in the journal until the next start");
        return;
    }
    task->ticket = entry->ticket;
    task->recovered = true;
    enlist(server, task, ++pipeline->last_serial);
    restart(server, task, entry->message, NULL, 0);
}

bool pipeline_knows(const struct server *server, const uint8_t id[WIRE_ID_SIZE])
{
    char text[REPORT_ID_TEXT_SIZE];
    return table_get(&server->pipeline->by_id, id, WIRE_ID_SIZE) ||
           store_has_whole(&server->store, hex_encode(id, WIRE_ID_SIZE, text));
}

static void note_unjournaled(struct pipeline *pipeline, const struct task *task, int error)
{
    struct unjournaled *note =
        &pipeline->unjournaled[pipeline->unjournaled_count++ % UNJOURNALED_MAX];
    *note = (struct unjournaled){.error = error};
    memcpy(note->run, task->run, sizeof note->run);
    memcpy(note->id, task->id, WIRE_ID_SIZE);
}

int pipeline_loss(const struct server *server, const char *run)
{
    for (size_t i = 0; i < UNJOURNALED_MAX; i++) {
        const struct unjournaled *note = &server->pipeline->unjournaled[i];
        if (note->error && run_is_within(note->run, run) && !pipeline_knows(server, note->id))
            return note->error;
    }
    return 0;
}

bool pipeline_is_full(const struct server *server)
{
    return server->pipeline->count >= server->settings.pending_reports ||
           server->pending_bytes >= server->settings.pending_bytes || !indexing_has_room(server);
}

/* Returns the task once its report is journaled, or refuses the request and returns NULL. */
static struct task *take_in(struct server *server, const struct request *request)
{
    struct table *by_id = &server->pipeline->by_id;
    report_mask_message(request->message);
    struct task *task = create_task(request->header.id, clock_real());
    int error =
        task ? decode(server, task, request->message, request->fds, request->fd_count) : -ENOMEM;
    if (error == 0)
        error = table_put(by_id, task->id, WIRE_ID_SIZE, task);
    if (error == -ENOMEM) {
        connection_refuse(request->connection, WIRE_BUSY, "the daemon is out of memory");
    } else if (error < 0) {
        connection_refuse(request->connection, report_refusal(&task->report), "%s",
                          task->report.error);
    } else if ((error = journal_append(server->journal, task->received, request->message,
                                       &task->ticket)) < 0) {
        table_remove(by_id, task->id, WIRE_ID_SIZE);
        note_unjournaled(server->pipeline, task, error);
        connection_refuse(request->connection, WIRE_NO_SPACE, "cannot write the journal: %s",
                          strerror(-error));
    } else {
        return task;
    }
    if (task)
        destroy_task(task);
    return NULL;
}

static void forget_client(void *task)
{
    ((struct task *)task)->unanswered = NULL;
}

static void on_hold_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    ev_timer_stop(loop, timer);
    for (struct task *task = TAILQ_FIRST(&server->pipeline->tasks); task;
         task = TAILQ_NEXT(task, link))
        acknowledge(server, task);
}

/* A test under `symctl run` must not wait for the disk. Its report is flushed all the same. */
static bool wants_prompt_reply(const struct task *task, const struct request *request)
{
    struct cursor records = cursor_over(request->records), fields;
    return *task->report.run || wire_next_of_type(&records, WIRE_PROMPT, &fields);
}

void pipeline_submit(struct server *server, const struct request *request)
{
    struct task *task = take_in(server, request);
    if (!task)
        return;
    enlist(server, task, ++server->pipeline->last_serial);
    server->statistics.received++;
    task->started = request->started;
    task->unanswered = request->connection;
    uint64_t flush = flusher_request(server);
    task->flush = wants_prompt_reply(task, request) ? 0 : flush;
    if (server->publisher->backlog <= PUBLISHER_BACKLOG_MAX) {
        acknowledge(server, task);
    } else {
        connection_put_off(request->connection, forget_client, task);
        if (!ev_is_active(&server->pipeline->release))
            ev_timer_again(server->loop, &server->pipeline->release);
    }
    advance(server, task);
}

void pipeline_init(struct server *server)
{
    struct pipeline *pipeline = server->pipeline;
    TAILQ_INIT(&pipeline->tasks);
    finisher_init(server, on_finished);
    ev_timer_init(&pipeline->retry, on_retry_due, 0, retry_seconds);
    ev_timer_init(&pipeline->release, on_hold_over, 0, hold_seconds);
}

void pipeline_deinit(struct server *server)
{
    struct pipeline *pipeline = server->pipeline;
    struct task *still_in_use = finisher_deinit(server);
    if (still_in_use)
        TAILQ_REMOVE(&pipeline->tasks, still_in_use, link);
    if (pipeline->count)
        log_message("%" PRIu64 " reports stay in the journal until the next start",
                    pipeline->count);
    for (struct task *task = TAILQ_FIRST(&pipeline->tasks), *next; task; task = next) {
        next = TAILQ_NEXT(task, link);
        indexing_cancel(server, &task->acquisition);
        destroy_task(task);
    }
    table_deinit(&pipeline->by_id);
    repeats_clear(&pipeline->repeats);
}
