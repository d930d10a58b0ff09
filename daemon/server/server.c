#include "daemon/server/server.h"

#include <malloc.h>

#include "daemon/server/admission.h"
#include "daemon/server/checkpoint.h"
#include "daemon/server/connection.h"
#include "daemon/server/finisher.h"
#include "daemon/server/flusher.h"
#include "daemon/server/indexing.h"
#include "daemon/server/journald.h"
#include "daemon/server/lookup.h"
#include "daemon/server/pipeline.h"
#include "daemon/server/publisher.h"
#include "daemon/server/recovery.h"
#include "daemon/server/status.h"
#include "daemon/server/waiter.h"
#include "lib/base/cleanup.h"
#include "lib/base/file.h"
#include "lib/base/log.h"
#include "lib/service/loop.h"

static const double settle_seconds = 1;
static const double background_seconds = 3; /* after it has settled */
static const double moment_seconds = 0.1;
static const double signal_grace_seconds = 5;
static const double day_seconds = 24 * 60 * 60;

enum {
    DESCRIPTORS_WANTED = 65536
};

static void on_settled(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    ev_timer_stop(loop, timer);
    journal_trim(server->journal);
    repeats_clear(&server->pipeline->repeats);
    cache_release_memory(server->cache, !server->is_private);
    malloc_trim(0);
    if (cache_find_partial(server->cache))
        ev_timer_again(loop, &server->background);
}

/* The server has had no work for a while, so it completes an index that has only parts. */
static void on_background_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct server *server = ev_userdata(loop);
    ev_timer_stop(loop, timer);
    cache_release_memory(server->cache, true);
    if (!server->is_private && !server->stopping && !indexing_is_busy(server))
        indexing_complete_one(server);
}

static void on_idle_check(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    struct server *server = ev_userdata(loop);
    if (!server->connections->count && !server->pipeline->count && !indexing_is_busy(server) &&
        !ev_is_active(&server->recovery->next_scan) && !flusher_is_busy(server))
        server_stop(server, signal_grace_seconds);
}

void server_stop_when_idle(struct server *server)
{
    ev_timer_init(&server->idle, on_idle_check, 0, moment_seconds);
    ev_timer_again(server->loop, &server->idle);
}

/* A private daemon opens its catalog only on need. A report is likely to follow the first request
 * for names, and its process is still printing, so that is the time for it. */
static void look_up(struct server *server, const struct request *request)
{
    lookup_start(server, request);
    if (server->is_private && !server->has_had_lookup)
        publisher_apply_retention(server->publisher, &server->settings);
    server->has_had_lookup = true;
}

static void (*const handlers[])(struct server *server, const struct request *request) = {
    [WIRE_SUBMIT] = admission_submit, [WIRE_LOOKUP] = look_up, [WIRE_STATUS] = status_reply,
    [WIRE_WAIT] = waiter_start,       [WIRE_RENDER] = look_up,
};

static void handle_request(struct server *server, const struct request *request)
{
    uint16_t type = request->header.type;
    server_touch(server);
    if (type < COUNT_OF(handlers) && handlers[type])
        handlers[type](server, request);
    else
        connection_refuse(request->connection, WIRE_UNSUPPORTED, "there is no request of type %u",
                          type);
}

static void on_connection(struct ev_loop *loop, int fd)
{
    struct server *server = ev_userdata(loop);
    server->has_had_client = true;
    server->idle.repeat = (double)server->settings.idle_seconds;
    server_touch(server);
    connection_open(server, fd);
}

static void on_broker_gone(struct ev_loop *loop)
{
    server_stop(ev_userdata(loop), signal_grace_seconds);
}

void server_listen(struct server *server, int fd, int (*next)(int fd))
{
    listener_start(server->loop, &server->listener, fd,
                   (struct listener_handlers){next, on_connection, on_broker_gone});
}

static int open_cache(struct server *server, struct cache **cache)
{
    struct cache_options options = settings_cache_options(&server->settings, server->paths->cache);
    return cache_create(&options, cache);
}

/* Jobs belong to the cache that made them, so new settings wait until there are none. */
static void renew_cache(struct server *server)
{
    struct cache *renewed;
    if (indexing_is_busy(server) || open_cache(server, &renewed) < 0) {
        ev_timer_again(server->loop, &server->cache_renewal);
        return;
    }
    ev_timer_stop(server->loop, &server->cache_renewal);
    cache_destroy(server->cache);
    server->cache = renewed;
}

static void on_cache_renewal_due(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    renew_cache(ev_userdata(loop));
}

static void on_hang_up(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)signal, (void)events;
    struct server *server = ev_userdata(loop);
    const struct configuration *configuration = server->configuration;
    struct settings settings;
    if (settings_load(&settings, configuration->path, configuration->need, NULL) < 0) {
        log_message("the settings stay as they were");
        return;
    }
    server->settings = settings;
    settings_apply_secrets(&settings);
    if (server->has_had_client)
        server->idle.repeat = (double)settings.idle_seconds;
    publisher_apply_retention(server->publisher, &settings);
    renew_cache(server);
    server_touch(server);
}

static void on_new_day(struct ev_loop *loop, ev_periodic *periodic, int events)
{
    (void)periodic, (void)events;
    struct server *server = ev_userdata(loop);
    publisher_apply_retention(server->publisher, &server->settings);
}

static void on_grace_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ALL);
}

static void on_stop_check(struct ev_loop *loop, ev_prepare *prepare, int events)
{
    (void)prepare, (void)events;
    struct server *server = ev_userdata(loop);
    if (server->pipeline->count == server->pipeline->stalled_count && !flusher_is_busy(server))
        ev_break(loop, EVBREAK_ALL);
}

void server_stop(struct server *server, double grace_seconds)
{
    /* A client that has connected already may have no spool to fall back on. */
    listener_drain(server->loop, &server->listener);
    server->stopping = true;
    listener_stop(server->loop, &server->listener);
    recovery_deinit(server);
    ev_prepare_start(server->loop, &server->stop_check);
    if (grace_seconds > 0 && !ev_is_active(&server->grace)) {
        ev_timer_set(&server->grace, grace_seconds, 0);
        ev_timer_start(server->loop, &server->grace);
    }
}

static void on_signal(struct ev_loop *loop, ev_signal *signal, int events)
{
    (void)signal, (void)events;
    struct server *server = ev_userdata(loop);
    if (ev_is_active(&server->grace))
        ev_break(loop, EVBREAK_ALL);
    server_stop(server, signal_grace_seconds);
}

static void start_watchers(struct server *server)
{
    ev_timer_init(&server->settle, on_settled, 0, settle_seconds);
    ev_timer_init(&server->background, on_background_due, 0, background_seconds);
    ev_timer_init(&server->grace, on_grace_over, 0, 0);
    ev_timer_init(&server->cache_renewal, on_cache_renewal_due, 0, moment_seconds);
    ev_prepare_init(&server->stop_check, on_stop_check);
    /* A periodic watcher also makes libev use a timerfd. Without one it wakes every minute to
     * look for jumps of the clock. */
    ev_periodic_init(&server->daily, on_new_day, ev_now(server->loop), day_seconds, NULL);
    ev_periodic_start(server->loop, &server->daily);
    loop_watch_signal(server->loop, &server->terminate, SIGTERM, on_signal);
    loop_watch_signal(server->loop, &server->interrupt, SIGINT, on_signal);
    loop_watch_signal(server->loop, &server->hang_up, SIGHUP, on_hang_up);
}

int server_init(struct server *server, const struct paths *paths,
                const struct configuration *configuration, const struct settings *settings)
{
    static struct connections connections = {.handle = handle_request};
    static struct pipeline pipeline;
    static struct indexing indexing;
    static struct finisher finisher;
    static struct publisher publisher;
    static struct flusher flusher;
    static struct checkpoint checkpoint;
    static struct recovery recovery = {.notifications = -1};
    static struct waiters waiters;
    static struct journald journald;
    *server = (struct server){
        .loop = loop_create(server, false),
        .paths = paths,
        .configuration = configuration,
        .settings = *settings,
        .descriptor_limit = file_raise_descriptor_limit(DESCRIPTORS_WANTED),
        .store_reader = STORE_CLOSED,
        .listener.fd = -1,
        .connections = &connections,
        .pipeline = &pipeline,
        .indexing = &indexing,
        .finisher = &finisher,
        .publisher = &publisher,
        .flusher = &flusher,
        .checkpoint = &checkpoint,
        .recovery = &recovery,
        .waiters = &waiters,
        .journald = &journald,
        .on_progress = waiters_update,
    };
    int error = store_init(&server->store, paths->state, true);
    if (!server->loop)
        return log_error(-ENOSYS, "cannot start an event loop");
    statistics_init(&server->statistics);
    pipeline_init(server);
    indexing_init(server);
    flusher_init(server, recovery_flushed);
    checkpoint_init(server);
    start_watchers(server);

    if (error == 0)
        error = open_cache(server, &server->cache);
    if (error == 0)
        error = journal_create(paths->state, &server->journal);
    if (error == 0)
        error = publisher_init(server, pipeline_published);
    if (error == 0)
        recovery_init(server);
    return error;
}

void server_run(struct server *server)
{
    /* A command that has no reports should not pay for opening the catalog. */
    if (!server->is_private)
        publisher_apply_retention(server->publisher, &server->settings);
    ev_run(server->loop, 0);
}

void server_deinit(struct server *server)
{
    if (server->loop) {
        server->stopping = true;
        cache_dismiss_indexers(server->cache);
        listener_stop(server->loop, &server->listener);
        recovery_deinit(server);
        flusher_deinit(server);
        publisher_deinit(server);
        checkpoint_deinit(server);
        publisher_trim_store(server);
        journald_flush(server);
        connections_close_all(server);
        status_save_counts(server);
        pipeline_deinit(server);
        indexing_deinit(server);
        statistics_deinit(&server->statistics);
        ev_signal_stop(server->loop, &server->terminate);
        ev_signal_stop(server->loop, &server->interrupt);
        ev_signal_stop(server->loop, &server->hang_up);
        ev_loop_destroy(server->loop);
    }
    journal_destroy(server->journal);
    cache_destroy(server->cache);
    store_deinit(&server->store_reader);
    store_deinit(&server->store);
}
