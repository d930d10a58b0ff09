#include "client/cli/run/collector.h"

#include "client/cli/run/leftovers.h"
#include "client/cli/run/pending.h"
#include "client/cli/run/uncaptured.h"
#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/raw/run_link.h"

enum {
    /* How long the end of a run waits for the next part of a report. */
    PART_WAIT_MS = 2000,
    /* Only while a connection has sent part of a message, so that it can be given up. */
    CONNECTION_CHECK_MS = 2000,
};

struct collector {
    struct collection *collection;
    struct pending pending;
    struct uncaptured uncaptured;
    struct daemon_watch watch;
};

static void take_message(void *context, const struct run_message *message)
{
    struct collector *collector = context;
    if (message->part.kind == RUN_PART_UNCAPTURED)
        uncaptured_take(&collector->uncaptured, message);
    else
        pending_take(&collector->pending, message);
}

static int take_stored(void *context, const struct catalog_entry *entry)
{
    struct collector *collector = context;
    struct collection *collection = collector->collection;
    const char *id = entry->fields[CATALOG_ID];
    const char *inner = entry->fields[CATALOG_RUN] + strlen(collection->run_id);
    /* An inner run prints its own. */
    bool was_shown = *inner || pending_was_shown(id) || collection->verdict.options.quiet;
    int turn = was_shown ? -1 : run_link_take_turn(collector->pending.folder, STDERR_FILENO);
    bool is_printed =
        verdict_add(&collection->verdict, &collection->follower.store, entry, was_shown);
    run_link_end_turn(turn);
    if (!pending_is_stored(&collector->pending, id, is_printed) && !is_printed &&
        entry->state == CATALOG_COUNTED)
        log_message("%s: %s is counted and not stored, since bug %s has enough reports",
                    entry->fields[CATALOG_PROGRAM], entry->fields[CATALOG_TITLE],
                    entry->fields[CATALOG_SIGNATURE]);
    return 0;
}

static int follow(struct collector *collector)
{
    return follower_poll(&collector->collection->follower, take_stored, collector);
}

/* Sleeps until something happens, and deals with it. False if that was the end of `lifeline`, or if
 * nothing happened within `limit_ms`. Either may be -1. */
static bool take_turn(struct collector *collector, int lifeline, int limit_ms)
{
    struct collection *collection = collector->collection;
    int due_ms = pending_submit_due(&collector->pending, false);
    daemon_link_watch(&collection->link, &collector->watch,
                      !TAILQ_EMPTY(&collector->pending.submitted));
    struct pollfd watched[2 + LISTENER_WATCHED_MAX] = {
        {.fd = lifeline, .events = POLLIN}, {.fd = collector->watch.connection, .events = POLLIN}};
    size_t count = 2 + listener_watch(&collection->listener, watched + 2);
    if (due_ms < 0 && collection->listener.connection_count == LISTENER_CONNECTIONS_MAX)
        due_ms = CONNECTION_CHECK_MS;
    int ready = poll(watched, count, limit_ms < 0 ? due_ms : limit_ms);
    listener_receive(&collection->listener);
    if (watched[1].revents) {
        daemon_watch_read(&collector->watch);
        follow(collector);
    }
    return !watched[0].revents && (ready || limit_ms < 0);
}

/* The store may have been full or removed for a while, so what it lacks gets a second chance. */
static bool store_all(struct collector *collector)
{
    struct collection *collection = collector->collection;
    pending_submit_due(&collector->pending, true);
    int error = daemon_link_try_to_wait(&collection->link, WIRE_SELECT_RUN, collection->run_id);
    error = follow(collector) ?: error;
    if (error < 0 || !TAILQ_EMPTY(&collector->pending.submitted)) {
        pending_submit_again(&collector->pending);
        error = daemon_link_wait(&collection->link, WIRE_SELECT_RUN, collection->run_id);
        error = follow(collector) ?: error;
    }
    pending_give_up(&collector->pending);
    return error == 0 && collection->follower.store.directory >= 0 && !collector->pending.lost;
}

static bool finish(struct collector *collector)
{
    struct collection *collection = collector->collection;
    if (collection->verdict.options.error_status)
        listener_wait_for_processes(&collection->listener);
    listener_receive(&collection->listener);
    while (pending_expects_more(&collector->pending) && take_turn(collector, -1, PART_WAIT_MS))
        continue;
    bool has_all = listener_finish(&collection->listener);
    if (!has_all)
        log_message("some reports of processes that could not use a socket are lost: the run keeps "
                    "%d KiB of those",
                    RUN_MAILBOX_SIZE / 1024);
    cleanup_close(&collector->watch.connection);
    return store_all(collector) && has_all && !collector->uncaptured.count;
}

int collector_run(struct collection *collection, int lifeline)
{
    struct collector collector = {.collection = collection, .watch = {.connection = -1}};
    collection->listener.take = take_message;
    collection->listener.context = &collector;
    collection->link.replaces_daemon = true;
    pending_init(&collector.pending, &collection->link, collection->run_id,
                 buffer_text(&collection->listener.folder), collection->verdict.options.quiet);
    leftovers_submit(&collection->link);
    while (take_turn(&collector, lifeline, -1))
        continue;
    collection->verdict.is_incomplete = !finish(&collector);
    pending_deinit(&collector.pending);
    uncaptured_deinit(&collector.uncaptured);
    int status = verdict_finish(&collection->verdict, collection->run_id);
    return status < 0 ? EXIT_CANNOT_CHECK : status;
}
