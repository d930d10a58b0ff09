#include "daemon/server/server.h"

#include <malloc.h>
#include <sys/resource.h>

#include "daemon/base/cleanup.h"
#include "daemon/base/log.h"

static const double settle_seconds = 1;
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
    cache_release_memory(server->cache);
    malloc_trim(0);
}

void server_touch(struct server *server)
{
    ev_timer_again(server->loop, &server->settle);
}

static void on_new_day(struct ev_loop *loop, ev_periodic *periodic, int events)
{
    (void)periodic, (void)events;
    struct server *server = ev_userdata(loop);
    publisher_apply_retention(&server->publisher, &server->settings.retention);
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
    if (server->pipeline.count == server->pipeline.stalled_count)
        ev_break(loop, EVBREAK_ALL);
}

void server_stop(struct server *server, double grace_seconds)
{
    server->stopping = true;
    listener_stop(server);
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

static uint64_t raise_descriptor_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    if (limit.rlim_cur < DESCRIPTORS_WANTED) {
        limit.rlim_cur = limit.rlim_max < DESCRIPTORS_WANTED ? limit.rlim_max : DESCRIPTORS_WANTED;
        setrlimit(RLIMIT_NOFILE, &limit);
        getrlimit(RLIMIT_NOFILE, &limit);
    }
    return limit.rlim_cur;
}

static void start_watchers(struct server *server)
{
    ev_timer_init(&server->settle, on_settled, 0, settle_seconds);
    ev_timer_init(&server->grace, on_grace_over, 0, 0);
    ev_prepare_init(&server->stop_check, on_stop_check);
    /* A periodic watcher also makes libev use a timerfd. Without one it wakes every minute to
     * look for jumps of the clock. */
    ev_periodic_init(&server->daily, on_new_day, ev_now(server->loop), day_seconds, NULL);
    ev_periodic_start(server->loop, &server->daily);
    ev_signal_init(&server->terminate, on_signal, SIGTERM);
    ev_signal_init(&server->interrupt, on_signal, SIGINT);
    ev_signal_start(server->loop, &server->terminate);
    ev_signal_start(server->loop, &server->interrupt);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int server_init(struct server *server, const struct paths *paths, const struct settings *settings)
{
    *server = (struct server){
        .loop = ev_default_loop(EVFLAG_NOENV),
        .paths = paths,
        .settings = *settings,
        .descriptor_limit = raise_descriptor_limit(),
        .listener.fd = -1,
        .recovery.notifications = -1,
    };
    int error = store_init(&server->store, paths->state, true);
    if (!server->loop)
        return log_error(-ENOSYS, "cannot start an event loop");
    ev_set_userdata(server->loop, server);
    statistics_init(&server->statistics);
    pipeline_init(server);
    indexing_init(server);
    start_watchers(server);

    server->settings.cache.directory = paths->cache;
    if (error == 0)
        error = cache_create(&server->settings.cache, &server->cache);
    if (error == 0)
        error = journal_create(paths->state, &server->journal);
    if (error == 0)
        error = publisher_init(server);
    if (error == 0)
        recovery_init(server);
    return error;
}

void server_run(struct server *server)
{
    ev_run(server->loop, 0);
}

void server_deinit(struct server *server)
{
    if (server->loop) {
        server->stopping = true;
        listener_stop(server);
        recovery_deinit(server);
        publisher_deinit(server);
        connections_close_all(server);
        pipeline_deinit(server);
        indexing_deinit(server);
        statistics_deinit(&server->statistics);
        ev_signal_stop(server->loop, &server->terminate);
        ev_signal_stop(server->loop, &server->interrupt);
        ev_loop_destroy(server->loop);
    }
    journal_destroy(server->journal);
    if (server->cache)
        cache_destroy(server->cache);
    store_deinit(&server->store);
}
